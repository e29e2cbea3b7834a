"""How a column writes its numbers: the decimal mark, thousands marks, signs and exponents."""

from dataclasses import dataclass, replace

from tablefeed.coerce.reading import Clues, X

_SPACES = " \u00a0\u202f'’"
OTHER_MARK = {".": ",", ",": ".", None: ""}


@dataclass(frozen=True)
class Spelling:
    mark: str | None  # the decimal mark; with None, a fraction is a misfit and the column is planned again
    separators: str
    signs: str
    leading_zeros: bool
    exponent: bool = True
    fraction: str | None = None  # a pattern for the decimals; it must not allow more than the type holds

    @classmethod
    def widest(cls, mark: str | None, clues: Clues) -> "Spelling":
        is_strict = clues.inferred and not clues.plain_numbers
        separators = "" if clues.plain_numbers else _SPACES + OTHER_MARK[mark]
        return cls(mark, separators, "-−" if is_strict else "-+−", leading_zeros=not clues.inferred)

    def narrowed_to(self, numbers: list[str]) -> "Spelling":
        """Drops the separators, signs and exponent that these numbers lack, since each slows every row."""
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
            wholes.append(r"[1-9]\d?(?:,\d\d)+,\d{3}")  # Indian grouping, as in 12,34,567
        number = f"(?:{'|'.join(wholes)})"
        if self.mark:
            fraction = r"\d+" if decimals is None else rf"\d{{1,{decimals}}}0*" if decimals else "0+"
            fraction = self.fraction or fraction
            bare_mark = f"[{self.mark}]?" if self.leading_zeros else ""
            number = f"(?:{number}{bare_mark}|{number}?[{self.mark}]{fraction})"
        return f"[{self.signs}]?{number}" + (r"(?:[eE][-+]?\d{1,3})?" if self.exponent else "")

    def normalized(self, numbers: list[str]) -> list[str]:
        return "\n".join(numbers).translate(str.maketrans(self._changes)).split()

    def normalized_sql(self) -> str:
        sql = X
        for old, new in self._changes.items():
            sql = f"replace({sql}, chr({ord(old)}), '{new}')"
        return sql

    @property
    def _changes(self) -> dict[str, str]:
        changes = dict.fromkeys(self.separators, "")
        return changes | ({",": "."} if self.mark == "," else {}) | ({"−": "-"} if "−" in self.signs else {})
