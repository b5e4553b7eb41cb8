"""The worked example of a user's own family, as `docs/priors.md` shows it."""

import re
from pathlib import Path

_page = (Path(__file__).parents[1] / "docs" / "priors.md").read_text(encoding="utf-8")
(_code,) = (block for block in re.findall(r"```python\n(.*?)```", _page, re.DOTALL) if "class StudentT" in block)
exec(_code)
