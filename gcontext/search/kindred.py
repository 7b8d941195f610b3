"""Words that stand in each other's place in a team's English, so that `Tests run on Vitest` can find `We use Jest`."""

from gcontext.search.languages import stem

# Each line is `words for the kind: its members`. A team has one member of a kind at a time, as a rule.
_KINDS = """
day weekday: monday tuesday wednesday thursday friday saturday sunday weekend
month: january february march april june july august september october november december q1 q2 q3 q4
cadence: hourly daily nightly weekly biweekly fortnightly monthly quarterly yearly annually
daytime: morning noon afternoon evening night midnight
order: before after
database db: postgres postgresql mysql mariadb sqlite mongodb mongo dynamodb cassandra cockroachdb aurora spanner
cache: redis memcached valkey
queue broker: kafka rabbitmq sqs nats pubsub celery sidekiq kinesis
search: elasticsearch opensearch solr algolia meilisearch typesense
warehouse: snowflake bigquery redshift clickhouse databricks duckdb
cloud hosting: aws gcp azure heroku vercel netlify hetzner digitalocean ec2
storage bucket: s3 gcs r2 minio
cdn: cloudflare cloudfront fastly akamai
container cluster: kubernetes k8s ecs eks gke nomad fargate docker podman
infrastructure: terraform opentofu pulumi cloudformation cdk ansible
proxy: nginx apache caddy traefik haproxy envoy
ci pipeline: jenkins circleci travis buildkite teamcity github gitlab
repository forge: github gitlab bitbucket gitea
branch: master main trunk
merge: squash rebase
package dependency: npm yarn pnpm bun
package dependency: pip poetry uv pipenv conda pdm
bundler bundle: webpack vite esbuild rollup parcel turbopack
test: jest vitest mocha jasmine
test: pytest unittest
e2e browser: cypress playwright selenium puppeteer
format lint formatter linter: black ruff flake8 pylint isort yapf
format lint formatter linter: eslint prettier biome
typecheck: mypy pyright
indent indentation: tabs spaces
casing naming: camelcase snake_case kebab pascalcase
language: python javascript typescript java kotlin golang rust ruby php scala elixir swift
frontend ui: react vue angular svelte nextjs htmx
css styling: tailwind sass bootstrap
framework: django flask fastapi rails laravel fastify nestjs
orm: prisma drizzle sqlalchemy typeorm sequelize
protocol: graphql grpc soap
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
chat: slack discord mattermost zulip
helpdesk: zendesk intercom freshdesk
crm: salesforce hubspot pipedrive
mockup: figma sketch penpot
editor: vim neovim emacs vscode intellij pycharm
licence license: mit gpl agpl bsd
vpn: tailscale wireguard openvpn
"""
_SYNONYMS = """
deploy ship release rollout launch
own owner lead maintain maintainer responsible manage head charge
employ work hire
review approve approval reviewer signoff
pr mr
limit cap maximum max quota throttle
minimum min least
keep retain retention purge expire expiry ttl lifetime
deadline due
cost price pay fee budget spend
meeting sync call
standup scrum
retro retrospective
sprint iteration
vacation holiday pto
oncall pager rotation
prefer like want favourite favorite
live based located headquarters relocate office
create found form establish originate
name call rename
backup snapshot dump
customer client user
bug issue ticket
forbid ban prohibit allow permit
require mandatory optional
"""
_SPELLINGS = """
authentication auth login signin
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
frontend backend mobile desktop web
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
SIDES = [frozenset(_terms(line)) for line in _SIDES.strip().splitlines()]


def kinds_named(words: list[str]) -> list[str]:
    """`database` for a fact that says `Postgres`."""
    return sorted({kind for word in words for kind in KINDS.get(stem(word, 0), ())})
