"""Pages of management lists."""

from standin.account import Account
from standin.errors import ApiError
from standin.exchange import Call, Json

_LARGEST_PAGE = 100


def page(account: Account, call: Call, items: list[Json]) -> list[Json]:
    offset, limit = call.query.get("offset", "0"), call.query.get("limit", str(_LARGEST_PAGE))
    if not (offset.isdigit() and limit.isdigit() and int(limit) <= _LARGEST_PAGE):
        raise ApiError(400, f"offset and limit must be whole numbers, and limit at most {_LARGEST_PAGE}")
    return items[int(offset) :][: min(int(limit), account.settings.page_size)]
