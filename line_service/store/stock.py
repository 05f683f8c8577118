"""Strips of spare veneer, and the plugs that have been reserved on them."""

import json
import sqlite3

from configs import UserError
from line_service.feeder import Taken, box_of
from line_service.record import Plug
from line_service.store.state import choosing, put_blob


def load(database: sqlite3.Connection, strip: str, stock: str, png: bytes, usable_m2: float) -> None:
    with choosing(database, f"Strip {strip} loaded into the stock {stock}"):
        # The same scan under another id would have each of its places cut twice.
        key = put_blob(database, png)
        if row := database.execute("SELECT id FROM strips WHERE id = ? OR blob = ?", [strip, key]).fetchone():
            raise UserError(f"this strip was loaded before, as '{row[0]}'")
        database.execute("INSERT INTO strips VALUES (NULL, ?, ?, ?, ?, 0)", [strip, stock, key, usable_m2])


def retire(database: sqlite3.Connection, strip: str) -> None:
    with choosing(database, f"Strip {strip} retired"):
        if not database.execute("UPDATE strips SET retired = 1 WHERE id = ? AND NOT retired", [strip]).rowcount:
            raise UserError(f"no strip '{strip}' is loaded")
        database.execute("DELETE FROM blobs WHERE key = (SELECT blob FROM strips WHERE id = ?)", [strip])


def loaded(database: sqlite3.Connection) -> list[sqlite3.Row]:
    return database.execute(
        """SELECT id, stock, blob, usable_m2, count(strip) AS plugs,
            total(m2) AS used_m2, total(skipped_mm) AS skipped_mm
        FROM strips LEFT JOIN plugs ON strip = id WHERE NOT retired GROUP BY number"""
    ).fetchall()


def taken(database: sqlite3.Connection, strips: list[str]) -> Taken:
    query = "SELECT box_mm FROM plugs WHERE strip = ?"
    return Taken(strips, {strip: [json.loads(box) for (box,) in database.execute(query, [strip])] for strip in strips})


def reserve(database: sqlite3.Connection, sequence: int, plug: Plug) -> None:
    row = plug.strip, sequence, json.dumps(box_of(plug)), plug.size_mm[0] * plug.size_mm[1] / 1e6, plug.skipped_mm
    database.execute("INSERT INTO plugs VALUES (?, ?, ?, ?, ?)", row)
