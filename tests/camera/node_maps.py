"""GenApi node maps that behave as camera makers' manuals say, for the real GenApi library to load."""

import time

from genicam import genapi

_HEAD = """<RegisterDescription ModelName="Test" VendorName="Test" StandardNameSpace="None" SchemaMajorVersion="1"
    SchemaMinorVersion="1" SchemaSubMinorVersion="0" MajorVersion="1" MinorVersion="0" SubMinorVersion="0"
    ProductGuid="1F3C6A72-7842-4edd-9130-E2E90A2058BA" VersionGuid="7645D2A1-A41E-4ac6-B486-1531FB7BECE6"
    xmlns="http://www.genicam.org/GenApi/Version_1_1">"""


def integer(name, value, least=0, most=10**9):
    return f'<Integer Name="{name}"><Value>{value}</Value><Min>{least}</Min><Max>{most}</Max></Integer>'


def real(name, value):
    return f'<Float Name="{name}"><Value>{value}</Value></Float>'


def switch(name, on=False):
    """Other nodes may depend on `{name}Value`."""
    return f'<Boolean Name="{name}"><pValue>{name}Value</pValue></Boolean>' + integer(f"{name}Value", int(on))


def negation(name, of):
    formula = f'<pVariable Name="X">{of}</pVariable><Formula>X = 0</Formula>'
    return f'<IntSwissKnife Name="{name}">{formula}</IntSwissKnife>'


def choice(name, *entries, chosen=0, locked_by=None, offered_by=None):
    """`offered_by` names, for some entries, the node that makes each available."""
    parts = [f"<pIsLocked>{locked_by}</pIsLocked>"] if locked_by else []
    for number, entry in enumerate(entries):
        offered = f"<pIsAvailable>{offered_by[entry]}</pIsAvailable>" if entry in (offered_by or {}) else ""
        parts.append(f'<EnumEntry Name="{entry}">{offered}<Value>{number}</Value></EnumEntry>')
    parts.append(f"<pValue>{name}Value</pValue>")
    return f'<Enumeration Name="{name}">{"".join(parts)}</Enumeration>' + integer(f"{name}Value", chosen)


def register(name, address):
    where = f"<Address>{address}</Address><Length>8</Length><AccessMode>RW</AccessMode><pPort>Device</pPort>"
    return f'<IntReg Name="{name}">{where}<Cachable>NoCache</Cachable><Endianess>LittleEndian</Endianess></IntReg>'


class Device(genapi.AbstractPort):
    """A camera's clock, which a write latches for address 8, and its encoder at address 16."""

    def __init__(self, ticks_per_s):
        super().__init__()
        self.ticks_per_s, self.latched, self.counts = ticks_per_s, 0, 0

    def ticks(self, at_s):
        return round((at_s + 1234) * self.ticks_per_s)

    def is_open(self):
        return True

    def get_access_mode(self):
        return genapi.EAccessMode.RW

    def write(self, address, value):
        self.latched = self.ticks(time.monotonic())

    def read(self, address, size):
        return {8: self.latched, 16: self.counts}.get(address, 0).to_bytes(size, "little")


def clock(latch, value):
    command = f'<Command Name="{latch}"><pValue>LatchRegister</pValue><CommandValue>1</CommandValue></Command>'
    return command + register("LatchRegister", 0) + register(value, 8)


def node_map(*nodes, device=None):
    size = integer("Width", 640, most=2048) + integer("Height", 480, most=2048)
    loaded = genapi.NodeMap()
    loaded.load_xml_from_string(f'{_HEAD}<Port Name="Device"/>{size}{"".join(nodes)}</RegisterDescription>')
    if device:
        loaded.connect(device, "Device")
    return loaded
