"""What a name in a reply's envelope says about the answer. Names are in lower case, without punctuation."""

import re
from enum import Enum, auto
from functools import lru_cache


class Role(Enum):
    MORE = auto()  # true unless this is the last page
    LAST = auto()  # true on the last page
    CUT = auto()  # true when the server left something out
    DONE = auto()  # false when the server has not finished
    NEXT = auto()  # leads to the next page
    POSITION = auto()  # may lead to the next page, but a last page can have it too
    TOTAL = auto()  # of records
    PAGES = auto()  # their total
    ERROR = auto()
    SUCCESS = auto()


_RECORDS = (
    r"(record|item|result|row|entry|entrie|element|object|hit|match|matche|doc|document|resource|data)s?"
)
_PLACE = (
    r"page|url|uri|link|href|path|cursor|token|offset|marker|key|index|start|batch|chunk|position|skip|range"
    rf"|(max|min|since|(?<=next))id$|after|since|query|{_RECORDS}"
)
_COUNTING = re.compile(
    r"total|count|numberof|number|num|^nb|found|matched|available|^overall"
    r"|^full(?=count)|^filtered(?=count|total)|(?<=s)size$"
)
_ROLES = {
    role: re.compile(pattern)
    for role, pattern in {
        Role.MORE: r"(has|is|are)?more.*|(has|is)(next|additional|another).*|next(page)?(exists|available)",
        Role.LAST: r"(is)?(last|final)(page|batch)?|(is|at)end|endof.*|nomore.*|eof",
        Role.CUT: rf"(is|was|{_RECORDS})?(truncated|incomplete|partial)({_RECORDS}|response)?|timedout"
        rf"|exceeded.*limit|limitexceeded|remaining{_RECORDS}(count)?|{_RECORDS}remaining",
        Role.DONE: r"(is|job|query)?(done|complete|completed|finished)",
        Role.NEXT: rf"(.*(link|url|cursor|page|token)s?)?next(?!js|sync|delta|poll)(.*({_PLACE}).*)?"
        r"|continu(e|ation).*|(page|resumption|resume|skip|cursor)token|lastevaluated.*"
        r"|(query)?locator|after(key|url|cursor)",
        Role.POSITION: r"(end|last|page|scroll)?cursor(mark)?|(starting|search)?after|(vid)?offset|marker"
        r"|bookmark|scrollid|token|lastkey|pagingstate|paginationkey",
        Role.TOTAL: r"hits",  # the other names are made of parts: see `role_of`
        Role.PAGES: r"(total|num|number|numberof|totalnumberof|nb|max)?pages(count|total)?"
        r"|(total)?page(count|total)|(total|max)page",
        Role.ERROR: r"err(or)?s?(messages?|msg|code|description|details?|list)?|fault|exception",
        Role.SUCCESS: r"ok|(is)?success(ful)?|succeeded|status",
    }.items()
}

# Alone, these are also the names of a record's own fields, such as an order's total.
AMBIGUOUS = re.compile(
    r"total|count|hits|pages|pagecount|more|after|offset|token|marker|bookmark|ok|success|status"
    r"|(is)?(done|complete|completed|finished|last|final|partial)"
)
OF_A_RECORD = re.compile(r"u?u?id|currency(code)?|subtotal|tax|amount|price")
OF_A_PAGE = re.compile(r"page|perpage|pagesize|limit|offset|start(at|index)?|skip|maxresults|jsonrpc")
OF_A_MESSAGE = re.compile(
    r"message|msg|details?|reason|code|status(code|message)?|description|note|information"
)
OF_ANY_REPLY = re.compile(r"(request|trace|correlation)id|timestamp|path|title|type|documentationurl")
OF_A_LIST = re.compile(r"nodes|edges|items|data|results|records|values")
# These count something other than the records.
OTHER_SUBJECT = re.compile(
    r"rate?limit|^rate$|quota|throttl|usage|credit|cost|billing|price|amount|shards|clusters|aggregation|facet"
    r"|timing|cache|retry|^prev"
)


@lru_cache(4096)
def normalized(key: str) -> str:
    """`@odata.nextLink`, `next_link` and `Pagination-Next-Link` are all `nextlink`."""
    name = re.sub(r"[\W_]", "", key.lower())
    return re.sub(r"^(odata|hydra|pagination|paging)(?=.)(?!state|key)", "", name)


@lru_cache(4096)
def role_of(name: str, records_name: str) -> Role | None:
    if role := next((role for role, pattern in _ROLES.items() if pattern.fullmatch(name)), None):
        return role
    # Without its counting word, the name must be that of the records: `total_orders`, but not `total_tax`.
    counted = _COUNTING.sub("", name)
    is_ours = re.fullmatch(rf"({_RECORDS})?|size", counted) or _singular(counted) == _singular(records_name)
    return Role.TOTAL if is_ours and counted != name and name not in ("number", "num", "available") else None


def _singular(name: str) -> str:
    return re.sub(r"(ies|es|s|y|e)$", "", name)
