"""``manifold-scatter info``."""

import json
import warnings
from argparse import Namespace

from ..errors import RepairWarning
from .inputs import read_domain
from .printing import format_facts


def run(options: Namespace) -> list[str]:
    with warnings.catch_warnings(record=True) as caught:
        facts = dict(read_domain(options).describe())
    reported = [str(warning.message) for warning in caught if warning.category is RepairWarning]
    listed = facts.pop("repairs", [])
    facts["repairs"] = [*(r for r in reported if not any(item in r for item in listed)), *listed]
    return (
        [json.dumps(facts, indent=2)]
        if options.json
        else format_facts({name.replace("_", " "): value for name, value in facts.items()})
    )
