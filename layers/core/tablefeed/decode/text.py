"""The one message for text that is not in the encoding that the pipeline names."""

from tablefeed.errors import RunError


def wrong_encoding(place: str, encoding: str = "utf-8") -> RunError:
    return RunError(
        f"{place}: the text is not {encoding.upper()}. Name its encoding with read.encoding or --encoding, "
        "such as cp1252 for Windows and Excel, or utf-16."
    )
