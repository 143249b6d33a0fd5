"""Text as lines of words, parsed in bulk: the base of the OBJ, OFF, PLY, STL and PCD readers."""

import codecs
import re

import numpy as np

from ...errors import InputError
from ...jit import kernel
from ...memory import require_memory

_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])
_LONGEST_NUMBER = 100
_CHUNK = 1 << 14
_BYTES_PER_WORD = 40
# How programs built on Windows print NaN and infinity.
_WINDOWS_NAN = re.compile(rb"1\.#(?:IND|QNAN|SNAN|INF)\d*|nan\(s?(?:ind|nan)\)")
_LF, _CR, _SPACE, _HASH, _BACKSLASH, _SLASH = b"\n\r #\\/"
_PLUS, _MINUS, _POINT, _COMMA, _ZERO, _NINE, _E = b"+-.,09e"


class Words:
    """The words of ``data[start:]``, without ``#`` comments and empty lines.

    A backslash that stands alone at the end of a line continues it.

    Attributes
    ----------
    first, counts : (lines,)
        The number of each line's first word, and how many words it has.
    """

    def __init__(self, data: bytes, start: int = 0) -> None:
        if data.find(b"\0", start) >= 0:
            raise InputError("not UTF-8 text, since it holds zero bytes")
        start += len(codecs.BOM_UTF8) * data.startswith(codecs.BOM_UTF8, start)
        # Comments are at the top as a rule, so this searches little.
        end = max(data.rfind(b"#"), data.rfind(b"(")) + 30
        if _WINDOWS_NAN.search(data, start, end):
            data = data[:start] + _WINDOWS_NAN.sub(b"nan", data[start:])
        self._data, self._bytes = data, np.frombuffer(data, np.uint8)
        n_words, n_lines = _split(self._bytes, start, np.empty(0, np.uint32), np.empty(0, np.int64))
        require_memory(_BYTES_PER_WORD * (n_words + n_lines), "reading the file")
        self._starts, self.first = np.empty(n_words, np.uint32), np.empty(n_lines, np.int64)
        _split(self._bytes, start, self._starts, self.first)
        self.counts = np.diff(self.first, append=n_words)

    def __len__(self) -> int:
        return len(self._starts)

    def text(self, word: int) -> str:
        """A word as typed, cut short if it is absurdly long."""
        start = int(self._starts[word])
        typed = self._data[start : start + _LONGEST_NUMBER + 1].split()[0].partition(b"#")[0]
        return typed.decode(errors="replace")

    def error(self, word: int, cause: str) -> InputError:
        """An error that names the word's line."""
        end = int(self._starts[word])
        line = 1 + max(self._data.count(b"\n", 0, end), self._data.count(b"\r", 0, end))
        return InputError(f"line {line}: {cause}")

    def letters(self, words: np.ndarray, position: int) -> np.ndarray:
        """The byte at this distance from each word's start, or a space past the end of the text."""
        places = self._starts[words] + position
        return np.where(places < len(self._bytes), self._bytes.take(places, mode="clip"), _SPACE)

    def lines_of(self, keyword: bytes) -> np.ndarray:
        """The lines that begin with this word, in either case."""
        lines = np.flatnonzero(self.letters(self.first, 0) | 0x20 == keyword[0])
        for position, letter in enumerate(keyword[1:], 1):
            lines = lines[self.letters(self.first[lines], position) | 0x20 == letter]
        return lines[self.letters(self.first[lines], len(keyword)) <= _SPACE]

    def numbers(self, words: np.ndarray, *, before_slash: bool = False) -> np.ndarray:
        """Words as correctly rounded float64. The decimal mark is a point or a comma."""
        flat = np.ascontiguousarray(words, np.int64).ravel()
        values = np.empty(len(flat))
        ending = _SLASH if before_slash else _HASH
        _parse(self._bytes, self._starts, flat, ending, _POWERS_OF_TEN, values)
        hard = np.flatnonzero(np.isnan(values))
        for begin in range(0, len(hard), _CHUNK):
            chunk = hard[begin : begin + _CHUNK]
            values[chunk] = self._hard_numbers(flat[chunk], ending)
        return values.reshape(words.shape)

    def integers(self, words: np.ndarray, *, before_slash: bool = False) -> np.ndarray:
        """Words as int64."""
        values = self.numbers(words, before_slash=before_slash)
        with np.errstate(invalid="ignore"):
            whole = values.astype(np.int64)
        if (is_bad := whole != values).any():
            word = words.flat[is_bad.argmax()]
            raise self.error(word, f"expected a whole number, got {self.text(word)[:30]!r}")
        return whole

    def table(self, lines: np.ndarray, width: int, what: str, skip: int = 0) -> np.ndarray:
        """``width`` numbers from each line, after ``skip`` words: ``(lines, width)``."""
        if (is_short := self.counts[lines] < skip + width).any():
            line = lines[is_short.argmax()]
            cause = f"{what} is incomplete: it has {self.counts[line] - skip} of {width} numbers"
            raise self.error(self.first[line], cause)
        return self.numbers(self.first[lines][:, None] + np.arange(skip, skip + width))

    def _hard_numbers(self, words: np.ndarray, ending: int) -> np.ndarray:
        """NumPy's conversion, for long mantissas, far exponents, ``nan`` and mistakes."""
        texts = np.zeros((len(words), _LONGEST_NUMBER), np.uint8)
        width = max(_copy(self._bytes, self._starts, words, ending, texts), 1)
        strings = np.ascontiguousarray(texts[:, :width]).view(f"S{width}")[:, 0]
        try:
            with np.errstate(over="ignore"):
                return strings.astype(np.float64)
        except ValueError:
            if len(words) == 1:
                cause = f"expected a number, got {self.text(words[0])[:30]!r}"
                raise self.error(words[0], cause) from None
        return np.concatenate(
            [self._hard_numbers(half, ending) for half in np.array_split(words, 2)]
        )


@kernel
def _split(data: np.ndarray, at: int, starts: np.ndarray, first: np.ndarray) -> tuple[int, int]:
    """Count the words and lines, and list them if there is room."""
    n_words, n_lines, end = 0, 0, len(data)
    opens_line, continues = True, False
    while at < end:
        byte = data[at]
        if byte <= _SPACE:
            opens_line |= byte in (_LF, _CR) and not continues
            at += 1
        elif byte == _HASH:
            while at < end and data[at] != _LF and data[at] != _CR:
                at += 1
        elif byte == _BACKSLASH and at + 1 < end and (data[at + 1] == _LF or data[at + 1] == _CR):
            continues = True
            at += 1
        else:
            if len(starts):
                starts[n_words] = at
                if opens_line:
                    first[n_lines] = n_words
            n_words, n_lines = n_words + 1, n_lines + opens_line
            opens_line = continues = False
            while at < end and data[at] > _SPACE and data[at] != _HASH:
                at += 1
    return n_words, n_lines


@kernel
def _parse(
    data: np.ndarray,
    starts: np.ndarray,
    words: np.ndarray,
    ending: int,
    powers: np.ndarray,
    values: np.ndarray,
) -> None:
    """Decimals whose mantissa and power of ten are both exact in float64; NaN for the rest."""
    for index in range(len(words)):
        at, end = np.int64(starts[words[index]]), len(data)
        sign = -1.0 if data[at] == _MINUS else 1.0
        at += data[at] == _MINUS or data[at] == _PLUS
        mantissa, digits, point, exponent = 0, 0, -1, 0
        while at < end and digits < 18:
            if _ZERO <= data[at] <= _NINE:
                mantissa, digits = 10 * mantissa + (data[at] - _ZERO), digits + 1
            elif point < 0 and (data[at] == _POINT or data[at] == _COMMA):
                point = digits
            else:
                break
            at += 1
        if at + 2 < end and data[at] | 0x20 == _E:
            direction = -1 if data[at + 1] == _MINUS else 1
            at += 1 + (data[at + 1] == _MINUS or data[at + 1] == _PLUS)
            if not _ZERO <= data[at] <= _NINE:
                digits = 0
            while at < end and _ZERO <= data[at] <= _NINE and abs(exponent) < 1000:
                exponent = 10 * exponent + direction * (data[at] - _ZERO)
                at += 1
        exponent -= digits - point if point >= 0 else 0
        is_whole_word = at == end or data[at] <= _SPACE or data[at] == ending
        if not (is_whole_word and digits and mantissa <= 2**53 and abs(exponent) < len(powers)):
            values[index] = np.nan
        elif exponent < 0:
            values[index] = sign * mantissa / powers[-exponent]
        else:
            values[index] = sign * mantissa * powers[exponent]


@kernel
def _copy(
    data: np.ndarray, starts: np.ndarray, words: np.ndarray, ending: int, texts: np.ndarray
) -> int:
    """Put each word in a row of ``texts``, and return the longest length."""
    longest = 0
    for index in range(len(words)):
        at, length = np.int64(starts[words[index]]), 0
        while at < len(data) and data[at] > _SPACE and data[at] != _HASH and data[at] != ending:
            if length == texts.shape[1]:
                texts[index, 0] = _HASH  # too long to be a number
                break
            texts[index, length] = _POINT if data[at] == _COMMA else data[at]
            at, length = at + 1, length + 1
        longest = max(longest, length)
    return longest
