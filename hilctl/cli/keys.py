"""`hilctl keys`."""

from hilctl.network.keys import FILE, make_keys
from hilctl.runtime.home import home


def keys() -> None:
    """Print this machine's public key for a cell of several machines, making the key if there is none."""
    public = make_keys(home()).public.hex()
    print(f"# The secret half stays in {home() / FILE}.")
    print("# Put this line under this machine's [machines.NAME], in every copy of the cell file:")
    print(f'key = "{public}"')
