"""The routes. docs/http.md describes them."""

import secrets
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Query, Request, Response

from edge.gallery.database import connect
from edge.ports import is_loopback

_VESSELS = """
    SELECT id, enrolled_at,
           (SELECT max(last_at) FROM sightings WHERE vessel_id = vessels.id),
           (SELECT count(*) FROM sightings WHERE vessel_id = vessels.id)
    FROM vessels
    WHERE merged_into IS NULL AND number > coalesce((SELECT number FROM vessels WHERE id = ?), 0)
    ORDER BY number LIMIT ?
"""


def build_api(state: Path, token: str | None, stats: Callable[[], dict[str, Any]]) -> FastAPI:
    def admit(request: Request) -> None:
        if token:
            if not secrets.compare_digest(
                request.headers.get("authorization", "").encode(), f"Bearer {token}".encode()
            ):
                raise HTTPException(
                    401, "Send the header `Authorization: Bearer TOKEN`.", {"WWW-Authenticate": "Bearer"}
                )
        elif not is_loopback(request.url.hostname or ""):  # another site's page, by a name that it points here
            raise HTTPException(403, "Ask for localhost, or set web.token.")

    api = FastAPI(title="Hullprint", dependencies=[Depends(admit)], openapi_url=None)

    @api.get("/health")
    def health(response: Response) -> dict[str, Any]:
        now = stats()
        response.status_code = 200 if now["healthy"] else 503
        return now

    @api.get("/api/vessels")
    def vessels(after: str = "", limit: Annotated[int, Query(ge=1, le=1000)] = 100) -> list[dict[str, Any]]:
        with closing(connect(state)) as connection:
            rows = connection.execute(_VESSELS, (after, limit)).fetchall()
        return [dict(zip(("vessel_id", "enrolled_at", "last_seen_at", "sightings"), row, strict=True)) for row in rows]

    return api
