"""Words that stand in each other's place in a team's English, so that `Tests run on Vitest` can find `We use Jest`."""

import re

from gcontext.search.languages import stem

# Each line is `words for the kind: its members`.
_KINDS = """
day weekday: monday tuesday wednesday thursday friday saturday sunday weekend
month: january february march april june july august september october november december q1 q2 q3 q4
cadence schedule: hourly daily nightly weekly biweekly fortnightly monthly quarterly yearly annually
daytime: morning noon afternoon evening night midnight
order: before after
size: kb mb gb tb
currency: dollar euro usd eur gbp pound
database db: postgres postgresql mysql mariadb sqlite mongodb mongo dynamodb cassandra cockroachdb aurora spanner
cache: redis memcached valkey
queue broker: kafka rabbitmq sqs nats pubsub celery sidekiq kinesis
search: elasticsearch opensearch solr algolia meilisearch typesense
warehouse: snowflake bigquery redshift clickhouse databricks duckdb
cloud hosting host: aws gcp azure heroku vercel netlify hetzner digitalocean ec2 linode lambda
storage bucket: s3 gcs r2 minio
cdn: cloudflare cloudfront fastly akamai
container cluster: kubernetes k8s ecs eks gke nomad fargate docker podman
infrastructure: terraform opentofu pulumi cloudformation cdk ansible
proxy: nginx apache caddy traefik haproxy envoy
ci pipeline build: jenkins circleci travis buildkite teamcity github gitlab
repository forge: github gitlab bitbucket gitea
branch: master main trunk
merge: squash rebase
package dependency install: npm yarn pnpm bun
package dependency install: pip poetry uv pipenv conda pdm
bundler bundle: webpack vite esbuild rollup parcel turbopack
test: jest vitest mocha jasmine
test: pytest unittest
e2e test browser: cypress playwright selenium puppeteer
format lint formatter linter: black ruff flake8 pylint isort yapf
format lint formatter linter: eslint prettier biome
typecheck: mypy pyright
indent indentation: tabs spaces
casing naming: camelcase snake_case kebab pascalcase
programming: python javascript typescript java kotlin golang rust ruby php scala elixir swift
frontend ui: react vue angular svelte nextjs htmx jquery
state store: redux mobx zustand pinia vuex
css styling: tailwind sass bootstrap
framework: django flask fastapi rails laravel fastify nestjs
orm: prisma drizzle sqlalchemy typeorm sequelize
protocol: graphql grpc soap rest websocket
serialization: json yaml toml xml protobuf csv parquet avro
image: jpeg jpg png webp avif svg
hash hashing: bcrypt argon2 scrypt pbkdf2 md5 sha1 sha256
distribution distro: ubuntu debian alpine centos fedora rhel
runtime: node deno bun
task: makefile justfile taskfile
scheduler orchestration: cron airflow dagster prefect temporal
upgrade dependency: dependabot renovate
model llm: gpt claude gemini llama mistral openai anthropic
timezone: utc gmt cet est pst
monitoring metrics dashboard: datadog grafana prometheus newrelic honeycomb cloudwatch splunk loki kibana
error crash: sentry rollbar bugsnag crashlytics
paging pager: pagerduty opsgenie
analytics: mixpanel amplitude posthog matomo
flag toggle: launchdarkly unleash flagsmith statsig
login auth sso: okta auth0 keycloak cognito clerk
secret password: 1password lastpass bitwarden doppler
payment billing: stripe braintree paypal adyen paddle
email mail: sendgrid mailgun postmark ses mailchimp
ticket issue tracker: jira linear asana trello youtrack
wiki docs: confluence notion gitbook
chat message: slack discord mattermost zulip irc
channel contact: slack phone sms whatsapp
video: zoom webex jitsi
helpdesk: zendesk intercom freshdesk
crm: salesforce hubspot pipedrive
mockup: figma sketch penpot
editor: vim neovim emacs vscode intellij pycharm
licence license: mit gpl agpl bsd
vpn: tailscale wireguard openvpn
"""
_SEVERAL = "day month cadence daytime order size currency programming serialization image timezone channel model editor"
_SYNONYMS = """
deploy deployment ship release rollout launch publish
rollback revert undo
own owner lead maintain maintainer responsible manage head charge handle
manager boss report
employ work hire join
review approve approval reviewer signoff
limit cap maximum max quota throttle exceed
minimum min least
keep retain retention purge expire expiry ttl lifetime
deadline due target date
timeout timelimit
cost price pay fee budget spend charge
invoice billing payment checkout
plan tier subscription
retry attempt
alert alarm notify notification
remove delete drop
store save keep
server host machine instance node
worker replica pod instance
url address domain endpoint hostname
job task worker
password credential secret
start begin kickoff
port listen bind
enable disable
build compile
docs documentation wiki handbook
email mail inbox
meeting sync call
standup scrum daily sync
retro retrospective
sprint iteration
vacation holiday pto leave
remote office hybrid onsite
oncall pager rotation duty shift
prefer like want favourite favorite
live based located headquarters relocate office
create found form establish originate
born native originate birthplace
language tongue speak
name call rename
backup snapshot dump
customer client user
bug issue ticket
forbid ban prohibit allow permit
require mandatory optional
"""
_SPELLINGS = """
authentication auth login signin
javascript js
typescript ts
application app
deploy deployment
pr mr
database db
repository repo monorepo
documentation docs
configuration config
production prod
infrastructure infra
kubernetes k8s
postgres postgresql
dependency deps
environment env
"""
# Facts that differ in one of these are about different things, however alike they read.
_SIDES = """
production staging development sandbox preview local
prod staging dev qa
frontend backend
mobile desktop web
ios android windows linux macos
read write
upload download
minimum maximum
min max
start end
primary secondary replica
internal external
free pro enterprise
request response
import export
left right
"""


_PHRASES = {
    "pr": "pull request,merge request",
    "e2e": "end to end",
    "login": "log in,logged in,sign in,signed in,signs in,logs in",
    "sso": "single sign on",
    "signoff": "sign off,signs off",
    "timeout": "time out,times out",
    "oncall": "on call",
    "rollback": "roll back,rolled back",
    "rollout": "roll out,rolled out,go live,goes live",
    "backup": "back up,backed up",
    "frontend": "front end",
    "backend": "back end",
    "standup": "stand up",
    "owns": "take over,takes over,took over,taken over,taking over,in charge",
    "ci": "continuous integration",
}
# So usual in any sentence that sharing one says little, however rare it is in a young vault.
_EVERYDAY = """
second minute hour day week month year time times half quarter past today daily weekly percent am pm first last next
start end run make set put give keep hold need want like work say tell ask see look find know think come leave turn
call send read write open close add show try help let allow stay bring move change happen mean finish done back off
down long short large small big little high low full old early late good bad best same own main whole total enough
many much few less least number part way thing place side point people person team everyone everything anything one
able possible available within without under above below between through during across per around because
morning afternoon evening night before after name hand live create join
"""


def _terms(text: str) -> list[str]:
    return [stem(word, 0) for word in text.split()]


def _groups() -> tuple[dict[str, frozenset[str]], dict[str, frozenset[str]], dict[str, tuple[str, ...]]]:
    kinds: dict[str, frozenset[str]] = {}
    kin: dict[str, frozenset[str]] = {}
    spellings: dict[str, tuple[str, ...]] = {}
    for line in (_KINDS + _SYNONYMS + _SPELLINGS).splitlines():
        labels, is_kind, members = line.partition(":")
        words = (labels + members).split()
        for term in _terms(labels + members):
            kin[term] = kin.get(term, frozenset()) | {*_terms(labels + members)} - {term}
            spellings[term] = (*spellings.get(term, ()), *words)
        for term in _terms(members) if is_kind else ():
            kinds[term] = kinds.get(term, frozenset()) | {labels.split()[0]}
    return kinds, kin, spellings


KINDS, KIN, KIN_WORDS = _groups()
"""By stem: the kinds that it is a member of, the stems that may stand in its place, and those as words."""
SAME = {term: _terms(line)[0] for line in _SPELLINGS.splitlines() for term in _terms(line)}
"""One stem for the short and long forms of a word."""
HEADS = {
    term: _terms(line.replace(":", " "))[0]
    for line in (_KINDS + _SYNONYMS + _SPELLINGS).splitlines()[::-1]
    for term in _terms(line.replace(":", " "))
}
"""One stem for all that may stand in each other's place."""
SINGLE = {kind for kinds in KINDS.values() for kind in kinds} - set(_SEVERAL.split())
"""The kinds of which a team has one member at a time, as a rule."""
EVERYDAY = frozenset(_terms(_EVERYDAY))
_JOINED = {phrase: word for word, phrases in _PHRASES.items() for phrase in phrases.split(",")}
_PHRASE = re.compile(rf"\b({'|'.join(_JOINED).replace(' ', '[ -]')})s?\b", re.IGNORECASE | re.ASCII)
SIDES = [frozenset(_terms(line)) for line in _SIDES.strip().splitlines()]


def joined_up(text: str) -> str:
    """With `pr` for `pull request`."""
    return _PHRASE.sub(lambda found: _JOINED[found[1].lower().replace("-", " ")], text)


def phrase_words(word: str) -> list[str]:
    """Words by which the index, which knows no phrases, finds `pull request` for `pr`."""
    return [max(phrase.split(), key=len) for phrase in _PHRASES.get(word, "").split(",") if phrase]


def kinds_named(words: list[str]) -> list[str]:
    """`database` for a fact that says `Postgres`."""
    return sorted({kind for word in words for kind in KINDS.get(stem(word, 0), ())})
