"""The sizes past which input is refused. All lie well above real use."""

MAX_COLUMNS = 20_000
MAX_CLASSES = 200
MAX_CELL_CHARACTERS = 1_000_000
MAX_LINE_CHARACTERS = 20_000_000
MAX_UNPACKED_BYTES = 8 * 2**30
MAX_PACKING_RATIO = 500  # for files that unpack to more than FREELY_UNPACKED_BYTES
FREELY_UNPACKED_BYTES = 200 * 2**20
MAX_CELLS = 10**9  # in a table that is fitted to, before and after encoding
