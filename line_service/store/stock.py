"""Strips of spare veneer, and the plugs that have been reserved on them."""

import json

from configs import UserError
from line_service.domain.allocator import PlugAllocator
from line_service.domain.fitting import Plug
from line_service.store.database import Database, Row
from line_service.store.state import choosing, put_blob


def load(database: Database, strip: str, stock: str, png: bytes, usable_m2: float) -> None:
    with choosing(database, f"Strip {strip} loaded into the stock {stock}"):
        # The same scan under another id would have each of its places cut twice.
        key = put_blob(database, png)
        if row := database.execute("SELECT id FROM strips WHERE id = ? OR blob = ?", [strip, key]).fetchone():
            raise UserError(f"this strip was loaded before, as '{row[0]}'")
        database.execute("INSERT INTO strips VALUES (NULL, ?, ?, ?, ?, 0)", [strip, stock, key, usable_m2])


def retire(database: Database, strip: str) -> None:
    with choosing(database, f"Strip {strip} retired"):
        if not database.execute("UPDATE strips SET retired = 1 WHERE id = ? AND NOT retired", [strip]).rowcount:
            raise UserError(f"no strip '{strip}' is loaded")
        database.execute("DELETE FROM blobs WHERE key = (SELECT blob FROM strips WHERE id = ?)", [strip])


def loaded(database: Database) -> list[Row]:
    return database.execute(
        """SELECT id, stock, blob, usable_m2, count(strip) AS plugs,
            total(m2) AS used_m2, total(skipped_mm) AS skipped_mm
        FROM strips LEFT JOIN plugs ON strip = id WHERE NOT retired GROUP BY number"""
    ).fetchall()


def allocator(database: Database, strips: list[str]) -> PlugAllocator:
    query = "SELECT box_mm FROM plugs WHERE strip = ?"
    used = {strip: [json.loads(box) for (box,) in database.execute(query, [strip])] for strip in strips}
    return PlugAllocator(strips, used)


def reserve(database: Database, sequence: int, plug: Plug) -> None:
    area_m2 = plug.size_mm[0] * plug.size_mm[1] / 1e6
    row = plug.strip, sequence, json.dumps(plug.box_mm), area_m2, plug.skipped_mm
    database.execute("INSERT INTO plugs VALUES (?, ?, ?, ?, ?)", row)
