"""What a new user does first, in an environment that has nothing but the package and what it requires."""

import doctest
import importlib.metadata
import re
import sys
from pathlib import Path

import pellucid

installed = {distribution.name for distribution in importlib.metadata.distributions()}
assert installed == {"pellucid", "numpy"}, installed

package = Path(pellucid.__file__).parent
assert package.is_relative_to(sys.prefix)
assert (package / "py.typed").exists() and (package / "_core.pyi").exists()
assert pellucid.__version__ == importlib.metadata.version("pellucid")

failed, attempted = doctest.testmod(pellucid)
assert attempted and not failed

libraries = set(re.findall(r"/\S+\.so\S*", Path("/proc/self/maps").read_text()))
assert not [path for path in libraries if "vips" in path]
if "--self-contained" in sys.argv:
    ours = [path for path in libraries if re.search("lib(fftw|jansson|zip)", path)]
    assert ours and all(Path(path).is_relative_to(sys.prefix) for path in ours), ours
print("pellucid", pellucid.__version__, "restores")
