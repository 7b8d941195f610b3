"""Makes format-1.tar.xz. Run it with gcontext installed from commit aad0346, and never with a later one.

python tests/released/make_vault.py tests/released/format-1.tar.xz

The archive holds the vault, and `made.json` with the ids and throw-away tokens that only its maker was shown.
"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from gcontext import Access, Role, Vault
from gcontext.ledger import Ledger

SETTINGS = "format: 1\nfolders:\n  finance: {read: admin}\nledger: {retention_days: 0}\n"
NOTE = "projects/kiln.md"
TEN_YEARS = 3_650


def make(folder):
    def run(*command):
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    vault = Vault.init(folder)
    (folder / "gcontext.yaml").write_text(SETTINGS)
    (folder / "knowledge/glaze.md").write_bytes("# Glaze\r\n\r\n- The café’s glaze is “céladon”.\r\n".encode("cp1252"))
    run("git", "add", "-A")
    run("git", "commit", "-m", "Close finance")
    owner, agent = vault.owner(), vault.agent("potter")

    ledger = Ledger.open(folder)
    opened = ledger.open_context(title="Cracked pots")
    main = ledger.join(opened["context_id"], opened["context_token"])
    evidence = main.register_evidence("peak 1310 C", name="kiln.log")["evidence_id"]
    main.append("conclusion", {"cause": "too hot"}, dedup_key="cause", evidence_ids=[evidence])

    vault.propose(agent, NOTE, ["The peak is 1310 C.", "The kiln is gas."])
    vault.propose(agent, NOTE, ["The peak is 1240 C."], replaces=["The peak is 1310 C."], source=f"{main.context_id}#1")
    vault.propose(agent, "finance/pay.md", ["Clay costs 40 a bag."])
    vault.record_lesson(agent, "Let the kiln cool overnight.")
    approved, waiting, rejected = (
        vault.propose(agent, NOTE, [fact], confidence=0.2).proposal_id
        for fact in ("Cones are in the drawer.", "Firing is on Tuesday.", "The kiln is safe to touch.")
    )
    vault.quarantine.approve(owner, approved)
    vault.quarantine.reject(owner, rejected, "It is not")

    vault.members.add(owner, "admin-one", Role.ADMIN)
    token = vault.tokens.create(owner, "reader", role=Role.MEMBER, access=Access.READ_ONLY, days=TEN_YEARS)
    revoked = vault.tokens.create(owner, "retired", days=TEN_YEARS)
    vault.tokens.revoke(owner, revoked.record.id)
    share = vault.share(owner, "projects", days=TEN_YEARS)
    vault.usage.record(agent, chars_served=10, read=True)
    vault.usage.flush()
    (folder / ".git/gcontext/local.yaml").write_text("public_url: https://memory.example.com\n")
    for command in (("connection", "add", "studio"), ("reindex",)):
        run(sys.executable, "-P", "-m", "gcontext", *command)
    run("git", "gc", "-q")
    return {
        "context": main.context_id,
        "evidence": evidence,
        "waiting": waiting,
        "token": token.token,
        "revoked": revoked.token,
        "share": share.token,
    }


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(sys.argv[1], "w:xz") as archive:
        Path(scratch, ".gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.com\n")
        os.environ["HOME"] = scratch
        Path(scratch, "made.json").write_text(json.dumps(make(Path(scratch, "vault"))))
        for name in ("vault", "made.json"):
            archive.add(Path(scratch, name), name, filter=anonymous)
