"""Who gets into the console, and what it refuses."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from gcontext import Vault
from gcontext.access.audit import payload_sha256
from gcontext.access.caller import Access, Role
from gcontext.console import signin
from gcontext.console.routes import PAGES
from tests.console.support import hold, open_context, running_console, shown, team_vault
from tests.support import cli_json, commit_files, fake_github_token, git, run_cli

BY_HAND = {"Sec-Fetch-Site": "none", "Sec-Fetch-Mode": "navigate"}
READS = [re.sub(r"{.*?}", "kiln", page.path) for page in PAGES if not page.action]
ACTIONS = [page.path for page in PAGES if page.action]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with running_console(team_vault(tmp_path_factory.mktemp("console") / "vault")) as console:
        yield console


@pytest.fixture
def console(folder):
    with running_console(team_vault(folder)) as console:
        yield console


def refs(vault):
    return git(vault.repository.folder, "for-each-ref")


def is_signed_in(person):
    return person.get("/").status_code == 200


def with_local_settings(vault, text):
    (vault.repository.state_dir / "local.yaml").write_text(text)
    return Vault(vault.repository.folder)


def test_neither_loopback_nor_an_mcp_token_signs_in(shared):
    vault = shared.vault
    token, name = vault.tokens.create(vault.owner(), "agent").token, signin.SignIns(vault).cookie_name
    stranger = shared.stranger()
    for headers in ({}, {"Authorization": f"Bearer {token}"}, {"Cookie": f"{name}={token}"}):
        assert {stranger.get(path, headers=headers).headers["location"] for path in READS} == {"/signin"}
        assert {stranger.post(path, headers=headers).status_code for path in ACTIONS} == {401}
    assert stranger.post(f"/signin/{token}").status_code == 401


def test_a_link_is_not_a_cookie_and_neither_is_a_token(shared):
    link, ((name, cookie),) = shared.link().rpartition("/")[2], shared.person().cookies.items()
    stranger = shared.stranger()
    assert stranger.get("/", headers={"Cookie": f"{name}={link}"}).status_code == 303
    assert stranger.post(f"/signin/{cookie}").status_code == 401
    for secret in (link, cookie):
        assert stranger.post("/mcp", headers={"Authorization": f"Bearer {secret}"}).status_code == 401


def test_a_link_survives_previews_and_then_works_once(shared):
    link, person = shared.link(), shared.stranger()
    for headers in ({}, BY_HAND | {"Sec-Purpose": "prefetch"}, BY_HAND | {"Sec-Fetch-Site": "cross-site"}):
        assert "set-cookie" not in person.get(link, headers=headers).headers
    assert "set-cookie" not in person.head(link, headers=BY_HAND).headers
    cookie = person.get(link, headers=BY_HAND).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and is_signed_in(person)
    assert "no longer works" in shared.stranger().post(link).text


def test_of_many_who_race_for_a_link_one_wins(shared):
    link, people = shared.link(), [shared.stranger() for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        statuses = sorted(pool.map(lambda person: person.post(link).status_code, people))
    assert statuses == [303, 401, 401, 401, 401, 401]


def test_sign_ins_and_used_links_outlast_the_server(shared):
    folder = shared.vault.repository.folder
    path = "/signin/" + cli_json(folder, "console", "--member", "ada")["url"].rpartition("/")[2]
    person = shared.stranger()
    person.post(path)
    with running_console(Vault(folder)) as restarted:
        assert "<b>Ada</b>" in person.get(restarted.url).text
        assert restarted.stranger().post(path).status_code == 401
    assert "no member is called nobody" in run_cli(folder, "console", "--member", "nobody", expect=1).stderr


def test_links_and_sign_ins_expire(shared, monkeypatch):
    link, person, now = shared.link(), shared.person(), time.time()
    monkeypatch.setattr(time, "time", lambda: now + signin.LINK_SECONDS + 1)
    assert shared.stranger().post(link).status_code == 401 and is_signed_in(person)
    ((name, cookie),) = person.cookies.items()
    monkeypatch.setattr(time, "time", lambda: now + signin.SIGN_IN_SECONDS + 1)
    assert shared.stranger().get("/", headers={"Cookie": f"{name}={cookie}"}).status_code == 303


def test_signing_out_ends_a_copied_cookie_too(shared):
    person, copy = shared.person(), shared.stranger()
    copy.cookies.update(person.cookies)
    assert is_signed_in(copy)
    person.submit("/signout")
    assert not is_signed_in(copy) and not person.cookies


def test_two_vaults_on_one_host_keep_their_own_cookies(shared, console):
    person = shared.person()
    person.post(console.link())
    assert is_signed_in(person) and person.get(console.url).status_code == 200


def test_role_and_suspension_are_read_on_each_request(console, folder):
    owner, ada, unused = console.person(), console.person("Ada"), console.link("Ada")
    assert ada.get("/quarantine").status_code == 200
    record = ".gcontext/members/ada.json"
    commit_files(folder, {record: (folder / record).read_text().replace("admin", "member")})
    assert ada.get("/quarantine").status_code == 403
    assert owner.submit("/members/suspend", name="Ada").status_code == 303
    assert not is_signed_in(ada) and console.stranger().post(unused).status_code == 401
    assert owner.submit("/members/suspend", name="tester").status_code == 403


def test_every_change_needs_this_sign_ins_csrf_value(shared):
    person, before = shared.person(), refs(shared.vault)
    others = re.search(r'name="csrf" value="(\w+)"', shared.person().text("/"))[1]
    for path in ACTIONS:
        for csrf in ({}, {"csrf": others}, {"csrf": "é"}):
            assert "present sign-in" in shown(person.post(path, data={"name": "x", **csrf}), "problem")
    assert refs(shared.vault) == before and is_signed_in(person)


def test_pages_have_strict_headers_and_load_nothing_from_elsewhere(shared):
    person, share = shared.person(), shared.vault.share(shared.vault.owner(), "kiln")
    for path in (*READS, "/signin", shared.link(), share.guest_url(shared.url), "/share/nothing"):
        response = person.get(path)
        policy = response.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy and "http" not in policy
        assert (response.headers["referrer-policy"], response.headers["cache-control"]) == ("no-referrer", "no-store")
        assert path.endswith(".zip") or not re.search(r'(?:src|<link[^>]* href)="(?!/static/)', response.text)


def test_a_member_sees_no_trace_of_a_hidden_folder(console, folder):
    vault, owner, member = console.vault, console.person(), console.person("Max")
    commit_files(folder, {"payroll/chart.png": b"\x89PNG"})
    vault.propose(vault.agent("accountant"), "payroll/Bonuses.md", ["The zanzibar bonus doubled."])
    vault.share(vault.owner(), "payroll", role=vault.owner().role)
    pages = ["/", "/vault", "/vault/AGENTS.md", "/vault/Changelog.md", "/vault/kiln/Firing.md", "/search?q=glaze"]
    for path in (*pages, "/activity", "/agents", "/new"):
        assert "payroll" in owner.text(path)  # which also fills every cache with the owner's sight
        assert not re.search("payroll|zanzibar|accountant|Wages", member.text(path)), path
    routes = ["/vault/%s", "/vault/%s/README.md", "/files/%s/chart.png", "/activity?path=%s"]
    for route in routes + [f"/{part}/%s/Bonuses.md" for part in ("vault", "versions", "authors", "edit", "move")]:
        assert owner.get(route % "payroll").status_code == 200
        hidden, missing = member.get(route % "payroll"), member.get(route % "nowhere")
        assert (hidden.status_code, hidden.text.replace("payroll", "nowhere")) == (missing.status_code, missing.text)


def test_work_in_a_hidden_folder_changes_no_page_for_those_it_is_hidden_from(console, folder):
    vault, note = console.vault, "kiln/Firing.md"
    potter, people = vault.agent("potter"), [console.person(name) for name in ("Ada", "Max")]
    commit_files(folder, {"kiln/Links.md": "[[Raises]] [[Firing]] ![[slip.png]] [a](../payroll/Raises.md)\n"})
    written = vault.propose(potter, note, ["Cones bend."]).commit
    pages = ["/", "/vault", "/vault/kiln", "/vault/kiln/Links.md", "/vault/AGENTS.md", "/vault/Changelog.md", "/agents"]
    pages += [f"/versions/{note}", f"/authors/{note}", "/search?q=cones", "/quarantine", "/activity"]
    pages += ["/tidy", "/tidy/count", f"/move/{note}"]
    pages += ["/activity?agent=potter", "/activity/undo?agent=potter", f"/activity/undo?commit={written}"]

    def seen(person, path):
        return re.sub(r'<time.*?</time>|name="reviewed" value="\w+"', "", person.get(path).text)

    before = {(person, path): seen(person, path) for person in people for path in pages}
    commit_files(folder, {"payroll/Raises.md": "- Cones.\n", "payroll/Firing.md": "x", "payroll/slip.png": b"\x89PNG"})
    hidden = vault.propose(potter, "payroll/Bonuses.md", ["Cones earn a bonus."]).commit
    held = [hold(vault, f"Bonus {number} is due.", "payroll/Bonuses.md") for number in range(3)]
    vault.quarantine.approve(vault.owner(), held[0])
    vault.quarantine.reject(vault.owner(), held[1], "Too generous")
    vault.share(vault.owner(), "payroll", role=Role.OWNER)
    owner = console.person()
    assert sum("payroll" in owner.text(path) for path in pages) >= 10
    for (person, path), html in before.items():
        assert seen(person, path) == html, path
    assert "payroll" not in people[0].get(f"/activity/undo?commit={hidden}").text


def test_a_former_owner_keeps_no_invitation_and_no_sight_of_their_share_links(console, folder):
    console.vault.members.add(console.vault.owner(), "Olga", Role.OWNER)
    olga, record = console.person("Olga"), ".gcontext/members/olga.json"
    invitation = shown(olga.submit("/members/invite", name="Tester"), "new-invitation")
    assert "Welcome, Tester" in console.stranger().text(invitation)
    assert "<b>payroll</b>" in olga.submit("/agents/share", folder="payroll", role="owner").text
    commit_files(folder, {record: (folder / record).read_text().replace('"owner"', '"admin"')})
    assert console.stranger().post(invitation).status_code == 401
    assert "payroll" not in olga.text("/agents")


def test_a_secret_on_a_branch_made_with_git_is_not_shown(console, folder):
    secret = fake_github_token()
    git(folder, "switch", "-qc", "quarantine/by-hand")
    commit_files(folder, {"kiln/Keys.md": f"- The key is {secret}\n"}, f"Add it\n\nGcontext-Reason: {secret}")
    git(folder, "switch", "-q", "main")
    page = console.person().text("/quarantine")
    assert "The key is" in page and secret not in page


def test_an_admin_learns_nothing_of_a_proposal_in_a_hidden_folder(shared):
    vault, ada = shared.vault, shared.person("Ada")
    hidden = hold(vault, "The zanzibar bonus is cut.", "payroll/Bonuses.md")
    assert "zanzibar" in shared.person().text("/quarantine") and "zanzibar" not in ada.text("/quarantine")
    ada.submit("/quarantine/approve", proposal=f"{hidden}@{vault.quarantine.get(vault.owner(), hidden).commit}")
    ada.get("/quarantine")
    vault.quarantine.reject(vault.owner(), hidden)
    assert ada.text(f"/quarantine/{hidden}") == ada.text("/quarantine/0000000000")


@pytest.mark.parametrize("member", ["Ada", "Max"])
def test_roles_bind_whatever_is_requested(shared, member):
    vault, person = shared.vault, shared.person(member)
    context = open_context(vault)[0]
    evidence, waiting = context.register_evidence("log")["evidence_id"], hold(vault, f"{member} likes kilns.")
    context.append("note", "hello")
    before, head = refs(vault), vault.store.tip().commit
    reads = ["/ledger", *(f"/ledger/{context.context_id}{end}" for end in ("", "/events/1", f"/evidence/{evidence}"))]
    actions = ["/ledger/purge", "/lock", "/unlock", "/members/add", "/members/invite", "/members/suspend"]
    actions += ["/members/resume", "/agents/token", "/agents/link"]
    if member == "Max":
        reads += ["/quarantine", f"/quarantine/{waiting}", f"/activity/undo?commit={head}"]
        actions += ["/quarantine/approve", "/quarantine/edit", "/quarantine/reject", "/activity/undo", "/agents/share"]
    form = {"name": "Tester", "role": "owner", "proposal": f"{waiting}@{head}", "commit": head, "reviewed": head}
    assert {person.get(path).status_code for path in reads} == {403}
    assert {person.submit(path, **form).status_code for path in actions} == {403}
    assert refs(vault) == before


def test_a_read_only_gateway_changes_nothing(folder):
    with running_console(with_local_settings(team_vault(folder), "read_only: true")) as console:
        person, before = console.person(), refs(console.vault)
        assert "read-only, so nothing can be changed" in person.text("/")
        for path in set(ACTIONS) - {"/signout", "/unlock", "/agents/test", "/members/uninvite"}:
            assert "read-only" in shown(person.submit(path, name="Ada", passphrase="a", again="a"), "problem")
        assert refs(console.vault) == before


def test_behind_an_https_proxy_with_a_path(folder):
    with running_console(with_local_settings(team_vault(folder), "public_url: https://team.example/memory")) as console:
        answer = console.stranger().post(console.link())
        cookie = answer.headers["set-cookie"]
        assert "Secure" in cookie and "Path=/memory;" in cookie and answer.headers["location"] == "/memory/"
        person = console.stranger()
        person.headers["Cookie"] = cookie.partition(";")[0]
        for path in ("/", "/quarantine", "/vault/kiln/Firing.md", "/activity", "/ledger", "/agents"):
            addresses = re.findall(r'(?:href|src|action|data-poll|data-bylines)="([^#"][^"]*)"', person.text(path))
            assert addresses and all(address.startswith("/memory/") for address in addresses)
        assert "https://team.example/memory/mcp" in person.text("/agents")


def test_a_locked_vault_shows_only_the_unlock_form(console):
    vault, person = console.vault, console.person()
    guest_page = vault.share(vault.owner(), "kiln").guest_url(console.url)
    assert person.submit("/lock", passphrase="open sesame", again="other").status_code == 400
    person.submit("/lock", passphrase="open sesame", again="open sesame")
    assert {person.get(path).headers["location"] for path in set(READS) - {"/unlock"}} == {"/unlock"}
    assert {person.submit(path).status_code for path in set(ACTIONS) - {"/unlock", "/signout"}} == {423}
    form = console.person().text("/unlock")
    assert re.findall('action="(.*?)"', form) == ["/unlock", "/signout"] and "<nav" not in form
    assert person.get(guest_page).status_code == 423 and "kiln" not in person.get(guest_page).text
    assert person.submit("/unlock", passphrase="wrong").status_code == 403
    person.submit("/unlock", passphrase="open sesame")
    assert is_signed_in(person)
    audited = [json.loads(line) for line in vault.audit.path.read_text().splitlines()]
    unlocks = [(entry["outcome"], entry["payload_sha256"]) for entry in audited if entry["tool"] == "console.unlock"]
    assert unlocks == [("forbidden", payload_sha256([])), ("ok", payload_sha256([]))]


def test_guessing_the_passphrase_is_throttled(console):
    person = console.person()
    console.vault.gate.lock(console.vault.owner(), "open sesame")
    assert [person.submit("/unlock", passphrase="wrong").status_code for _ in range(5)] == [403] * 5
    refused = person.submit("/unlock", passphrase="open sesame")
    assert refused.status_code == 429 and refused.headers["retry-after"] and console.vault.gate.is_locked


def test_files_and_evidence_are_never_served_as_pages(console, folder):
    script, secret = b"<script>alert(1)</script>", fake_github_token()
    files = {"kiln/a.png": script, "kiln/a.pdf": script, "kiln/a.svg": script, "kiln/a.html": script}
    commit_files(folder, files | {"kiln/keys.txt": secret, "kiln/Keys.md": f"- The key is {secret}\n"})
    context, person = open_context(console.vault)[0], console.person()
    evidence = context.register_evidence(script, media_type="text/html")["evidence_id"]
    address = f"/ledger/{context.context_id}/evidence/{evidence}"
    for path in ("/files/kiln/a.png", "/files/kiln/a.pdf", f"{address}?download=1"):
        response = person.get(path)
        assert response.content == script and "sandbox" in response.headers["content-security-policy"]
        assert response.headers["content-disposition"].startswith("attachment")
        assert response.headers["content-type"] in ("image/png", "application/octet-stream")
    assert "&lt;script&gt;" in person.text(address)
    assert {person.get(f"/files/kiln/{name}").status_code for name in ("a.svg", "a.html", "keys.txt")} == {404}
    for path in ("/vault/kiln/Keys.md", "/vault/kiln", "/versions/kiln/Keys.md", "/activity", "/search?q=key"):
        assert secret not in person.text(path)


def test_the_guest_page_is_for_live_share_links_only(folder, monkeypatch):
    vault = with_local_settings(team_vault(folder), "rate_limit: {share: 2}")
    owner = vault.owner()
    live, stopped, brief = (vault.share(owner, "kiln", days=days) for days in (9, 9, 1))
    others = [vault.tokens.create(owner, "a"), vault.tokens.create(owner, "b", link=True, access=Access.READ_ONLY)]
    vault.tokens.revoke(owner, stopped.record.id)
    later = time.time() + 2 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    with running_console(vault) as console:
        guest = console.stranger()
        refusals = {guest.get(minted.guest_url("")).text for minted in (stopped, brief, *others)}
        assert refusals == {guest.get("/share/made-up").text}
        assert "expired or was stopped" in (refusal := refusals.pop()) and not re.search("kiln|Tester", refusal)
        assert [guest.get(live.guest_url("")).status_code for _ in range(3)] == [200, 200, 429]
        assert not guest.cookies and vault.usage.read() == {}
