// Preloaded into Node in a box, which has no network device. Node ignores http_proxy, so every TCP connection to
// another machine is tunnelled through the gateway here. Working at the socket serves fetch, http, https and
// WebSocket alike on every Node version, and loads nothing but `net` until the first connection.
'use strict';

const net = require('net');

const LOOPBACK = '127.0.0.1';
const GATEWAY_PORT = Number(process.env.HELSE_GATEWAY_PORT);
const OWN_HOST = /^((.+\.)?localhost\.?|127\.0\.0\.1|0\.0\.0\.0|::1?|::ffff:127\.0\.0\.1)$/i;
const connectDirectly = net.Socket.prototype.connect;

function isOwn(host) {
  return OWN_HOST.test(host) || host === require('os').hostname();
}

// Calls back with an error, or with nothing once `tunnel` leads to the host and is paused.
function requestTunnel(tunnel, host, port, callback) {
  const authority = net.isIPv6(host) ? `[${host}]:${port}` : `${host}:${port}`;
  let received = Buffer.alloc(0);
  const finish = (error) => {
    tunnel.pause().off('data', onData).off('error', finish).off('end', onEnd);
    callback(error);
  };
  const refuse = (text) => finish(Object.assign(new Error(text), { code: 'ECONNREFUSED', address: host, port }));
  const onEnd = () => refuse(`Helse: the connection to ${authority} was closed.`);
  const onData = (chunk) => {
    received = Buffer.concat([received, chunk]);
    const end = received.indexOf('\r\n\r\n');
    if (end < 0) return;
    const [, status, ...words] = received.toString('latin1', 0, received.indexOf('\r\n')).split(' ');
    if (status !== '200') return refuse(words.join(' '));
    finish();
    if (received.length > end + 4) tunnel.unshift(received.subarray(end + 4));
  };
  tunnel.on('data', onData).on('error', finish).on('end', onEnd);
  tunnel.connect({ host: LOOPBACK, port: GATEWAY_PORT, noDelay: true });
  tunnel.write(`CONNECT ${authority} HTTP/1.1\r\nHost: ${authority}\r\n\r\n`);
}

// A socket cannot take over another's connection, least of all under TLS. So the program's socket connects to a
// listener that lives for that one connection and is piped to the tunnel.
function join(socket, tunnel) {
  const listener = net.createServer({ allowHalfOpen: true, noDelay: true }, (near) => {
    listener.close();
    near.on('error', () => tunnel.destroy()).pipe(tunnel);
    tunnel.pipe(near);
    // Only the program's own socket decides whether Node stays alive.
    near.unref();
    tunnel.unref();
  });
  tunnel.on('error', (error) => socket.destroy(error));
  listener.on('error', (error) => socket.destroy(error));
  socket.once('close', () => listener.close());
  listener.listen({ host: LOOPBACK, port: 0, exclusive: true }, () => {
    if (!socket.destroyed) connectDirectly.call(socket, { host: LOOPBACK, port: listener.address().port });
  });
}

function connect(...args) {
  // net.connect() passes its arguments on as one array.
  const given = Array.isArray(args[0]) ? args[0] : args;
  const isObject = typeof given[0] === 'object' && given[0] !== null;
  const { host, port, path } = isObject ? given[0] : { port: given[0], host: given[1] };
  if (path || typeof host !== 'string' || !host || !(Number(port) > 0) || isOwn(host)) {
    return connectDirectly.apply(this, args);
  }
  const onConnect = given[given.length - 1];
  if (typeof onConnect === 'function') this.once('connect', onConnect);
  if (this.destroyed) this._undestroy();
  this.connecting = true; // Writes wait until the connection is made.
  const tunnel = new net.Socket({ allowHalfOpen: true });
  const abandon = () => tunnel.destroy();
  this.once('close', abandon).once('connect', () => this.off('close', abandon));
  requestTunnel(tunnel, host, Number(port), (error) => (error ? this.destroy(error) : join(this, tunnel)));
  return this;
}

// fetch gives up on connecting after ten seconds, which is less than a person may take to answer about the host.
// The gateway has a time limit of its own. Where undici's inner layout differs, the ten seconds simply stay.
function liftConnectTimeout() {
  void globalThis.Headers; // Loads undici, which sets up its dispatcher.
  const symbols = (object, name) => Object.getOwnPropertySymbols(object).filter((key) => name.test(key.description));
  for (const key of symbols(globalThis, /^undici\.globalDispatcher/)) {
    const dispatcher = Object(globalThis[key]);
    for (const options of symbols(dispatcher, /^options$/).map((name) => Object(dispatcher[name]))) {
      if (options.connectTimeout === undefined) Reflect.set(options, 'connectTimeout', 0);
    }
  }
}

if (GATEWAY_PORT) {
  net.Socket.prototype.connect = connect;
  const builtInFetch = globalThis.fetch;
  if (builtInFetch) {
    globalThis.fetch = function fetch(input, init = undefined) {
      liftConnectTimeout();
      return builtInFetch(input, init);
    };
  }
}
