"""The one message for text in another encoding than the pipeline says."""

from tablefeed.errors import RunError


def wrong_encoding(place: str, encoding: str = "utf-8") -> RunError:
    return RunError(
        f"{place}: the text is not {encoding.upper()}. Name its encoding with read.encoding or --encoding, "
        "such as cp1252 for Windows and Excel, or utf-16."
    )
