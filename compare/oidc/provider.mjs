// Runs oidc-provider on a loopback port, prints its issuer, and ends with stdin.
// Arguments: the resource that tokens are for, their format (jwt or opaque) and
// their lifetime in seconds.
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import Provider, { errors } from 'oidc-provider';
import { createMemoryAdapter } from 'oidc-provider/lib/adapters/memory_adapter.js';

const [resource, accessTokenFormat, lifetime] = process.argv.slice(2);
const cookieKey = randomUUID();
const adapter = createMemoryAdapter();
const grants = {}; // how many of each type have succeeded

const server = createServer().listen(0, '127.0.0.1');
await once(server, 'listening');
const issuer = `http://127.0.0.1:${server.address().port}`;

// A provider's keys are fixed, so rotation takes a new provider. Clients, grants
// and tokens carry over in the adapter.
function providerWithNewKey() {
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const provider = new Provider(issuer, {
    adapter,
    jwks: { keys: [privateKey.export({ format: 'jwk' })] },
    cookies: { keys: [cookieKey] },
    clients: [{ client_id: 'mcp:server', client_secret: 's e+cret', grant_types: [], response_types: [] }],
    scopes: ['openid', 'offline_access', 'read', 'write'],
    ttl: { AccessToken: Number(lifetime) },
    features: {
      registration: { enabled: true },
      introspection: { enabled: true },
      dPoP: { enabled: true, nonceSecret: Buffer.alloc(32, cookieKey), requireNonce: () => true },
      resourceIndicators: {
        getResourceServerInfo(_ctx, indicator) {
          if (indicator !== resource) throw new errors.InvalidTarget();
          return { scope: 'read write', accessTokenFormat };
        },
      },
    },
  });
  provider.on('grant.success', (ctx) => {
    const type = ctx.oidc.params.grant_type;
    grants[type] = (grants[type] ?? 0) + 1;
  });
  for (const event of ['server_error', 'authorization.error', 'grant.error', 'registration_create.error']) {
    provider.on(event, (_ctx, error) => console.error(event, error.message, error.error_description, error.error_detail));
  }
  return provider.callback();
}

let serveProvider = providerWithNewKey();
server.on('request', async (req, res) => {
  const { pathname, searchParams } = new URL(req.url, issuer);
  if (pathname === '/test/revoke') {
    await adapter('AccessToken').destroy(searchParams.get('token'));
    res.end('{}');
  } else if (pathname === '/test/rotate') {
    serveProvider = providerWithNewKey();
    res.end('{}');
  } else if (pathname === '/test/grants') {
    res.end(JSON.stringify(grants));
  } else {
    serveProvider(req, res);
  }
});

console.log(issuer);
process.stdin.on('end', () => process.exit()).resume();
