// The TypeScript SDK's client through OAuth. It prints one line of JSON a step, and waits for a line before the next.
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const say = (value) => console.log(JSON.stringify(value));
const callback = createServer();
await new Promise((resolve) => callback.listen(0, "127.0.0.1", resolve));
const redirectUrl = `http://127.0.0.1:${callback.address().port}/back`;
const code = new Promise((resolve) =>
  callback.on("request", (request, response) => {
    response.end("Done");
    resolve(new URL(request.url, redirectUrl).searchParams.get("code"));
  }),
);

const kept = {};
const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: "TypeScript", redirect_uris: [redirectUrl] },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => void (kept.client = client),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => void (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
  invalidateCredentials: () => void delete kept.tokens,
  redirectToAuthorization: (url) => say({ authorize: url }),
};
const transport = () => new StreamableHTTPClientTransport(new URL(process.argv[2]), { authProvider });
const needsConsent = (error) => {
  if (!(error instanceof UnauthorizedError)) throw error;
};

const first = transport();
await new Client({ name: "interop", version: "1" }).connect(first).catch(needsConsent);
await first.finishAuth(await code);

const client = new Client({ name: "interop", version: "1" });
await client.connect(transport());
const before = kept.tokens.refresh_token;
kept.tokens.access_token = "expired";
const saved = await client.callTool({ name: "remember", arguments: { fact: "Quokkas compile." } });
say({ status: saved.structuredContent.status, rotated: kept.tokens.refresh_token !== before });

await createInterface({ input: process.stdin })[Symbol.asyncIterator]().next();
await client.listTools().then(() => say({ revoked: false }), needsConsent);
process.exit(0);
