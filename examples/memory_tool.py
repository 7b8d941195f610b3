"""Claude with its memory in a vault. Needs the `anthropic` extra and ANTHROPIC_API_KEY.

python examples/memory_tool.py my-vault "Remember that we deploy on Tuesdays."
python examples/memory_tool.py my-vault "When do we deploy?"
gcontext --vault my-vault log
"""

import sys

from anthropic import Anthropic

from gcontext import Vault
from gcontext.memory_tool import VaultMemoryTool


def ask(client: Anthropic, folder: str, prompt: str) -> str:
    memory = VaultMemoryTool(Vault.init(folder))
    answer = client.beta.messages.tool_runner(
        model="claude-sonnet-5-6",
        max_tokens=1024,
        messages=[{"role": "user", "content": prompt}],
        tools=[memory],
    ).until_done()
    return "".join(block.text for block in answer.content if block.type == "text")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        raise SystemExit(__doc__)
    print(ask(Anthropic(), *sys.argv[1:]))
