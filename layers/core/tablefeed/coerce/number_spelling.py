"""How a column writes its numbers: the decimal mark, thousands marks, signs and exponents."""

from dataclasses import dataclass, replace

from tablefeed.coerce.reading import Clues, Values, X, fitting, weight

CONTESTED = r"[-+−]?[1-9]\d{0,2}[.,]\d{3}"  # a fraction to some, and thousands to others

_SPACES = " \u00a0\u202f'’"
_OTHER_MARK = {".": ",", ",": ".", None: ""}


@dataclass(frozen=True)
class Spelling:
    mark: str | None  # None allows no fraction, so that finding one sends the column back to be settled
    separators: str
    signs: str
    leading_zeros: bool
    exponent: bool = True

    @classmethod
    def widest(cls, mark: str | None, clues: Clues) -> "Spelling":
        is_strict = clues.inferred and not clues.plain_numbers
        separators = "" if clues.plain_numbers else _SPACES + _OTHER_MARK[mark]
        return cls(mark, separators, "-−" if is_strict else "-+−", leading_zeros=not clues.inferred)

    def narrowed_to(self, numbers: list[str]) -> "Spelling":
        """Leaves out what these numbers do not use, since each allowance costs time on every row."""
        used = set("".join(numbers))
        return replace(
            self,
            separators="".join(separator for separator in self.separators if separator in used),
            signs=self.signs if "−" in used else self.signs.replace("−", ""),
            exponent=bool(used & {"e", "E"}),
        )

    def pattern(self, decimals: int | None = None) -> str:
        """`decimals` is how many digits after the mark may be other than zero."""
        wholes = [r"\d+" if self.leading_zeros else r"0|[1-9]\d*"]
        wholes += [rf"[1-9]\d{{0,2}}(?:[{separator}]\d{{3}})+" for separator in self.separators]
        if "," in self.separators:
            wholes.append(r"[1-9]\d?(?:,\d\d)+,\d{3}")  # lakhs and crores
        number = f"(?:{'|'.join(wholes)})"
        if self.mark:
            fraction = r"\d+" if decimals is None else rf"\d{{1,{decimals}}}0*" if decimals else "0+"
            bare_mark = f"[{self.mark}]?" if self.leading_zeros else ""
            number = f"(?:{number}{bare_mark}|{number}?[{self.mark}]{fraction})"
        return f"[{self.signs}]?{number}" + (r"(?:[eE][-+]?\d{1,3})?" if self.exponent else "")

    def plain(self, numbers: list[str]) -> list[str]:
        return "\n".join(numbers).translate(str.maketrans(self._changes)).split()

    def plain_sql(self) -> str:
        sql = X
        for old, new in self._changes.items():
            sql = f"replace({sql}, chr({ord(old)}), '{new}')"
        return sql

    @property
    def _changes(self) -> dict[str, str]:
        changes = dict.fromkeys(self.separators, "")
        return changes | ({",": "."} if self.mark == "," else {}) | ({"−": "-"} if "−" in self.signs else {})


def settle_mark(values: Values, clues: Clues, is_whole: bool) -> tuple[str | None, list[str], str | None]:
    """The decimal mark, the marks that some value proves, and any value that is left with two readings."""
    if clues.plain_numbers or clues.decimal:
        return "." if clues.plain_numbers else clues.decimal, [], None
    marked = {value: count for value, count in values.items() if "." in value or "," in value}
    point, comma = (set(fitting(Spelling.widest(mark, clues).pattern(), marked)) for mark in ".,")
    proofs = {".": weight(point - comma, values), ",": weight(comma - point, values)}
    if proven := [mark for mark, count in proofs.items() if count]:
        return max(proven, key=proofs.__getitem__), proven, None
    if not (contested := sorted(point & comma)):
        return None, [], None
    mark = _customary_mark(contested, values, clues.delimiter, is_whole)
    if (theirs := clues.neighbours_decimal) and theirs != mark:
        # Another column's "7,8" may be a list and its 15.01 a date, so it overrules neither custom nor a 987.
        is_against_custom = clues.delimiter in (",", None) and mark is not None
        looks_like_thousands = any(theirs in value for value in contested) and fitting(r"-?\d+", values)
        mark = None if is_against_custom or looks_like_thousands else theirs
    return mark, [], None if mark else contested[0]


def _customary_mark(
    contested: list[str], values: Values, delimiter: str | None, is_whole: bool
) -> str | None:
    has_points, has_commas = (any(mark in value for value in contested) for mark in ".,")
    commas_are_decimal = delimiter == ";"  # semicolons separate fields where commas are taken
    if is_whole and has_points != has_commas and has_points == commas_are_decimal:
        return "," if has_points else "."
    if has_commas or commas_are_decimal or (is_whole and any(value.endswith("000") for value in contested)):
        return None
    # Programs write a point. Only tabs or pipes, with 987 beside 1.234, speak against it.
    return None if delimiter in ("\t", "|") and fitting(r"-?\d+", values) else "."
