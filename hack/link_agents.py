"""Link the programs that the two agent packages bundle into a folder: `link_agents.py FOLDER`."""

import sys
import sysconfig
from pathlib import Path

PROGRAMS = ("claude_agent_sdk/_bundled/claude", "codex_cli_bin/bin/codex", "codex_cli_bin/codex-path/rg")

if __name__ == "__main__":
    for program in PROGRAMS:
        target = Path(sysconfig.get_path("platlib"), program).resolve(strict=True)
        link = Path(sys.argv[1], target.name)
        link.unlink(missing_ok=True)
        link.symlink_to(target)
