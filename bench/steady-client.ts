// Run as its own process. Starts a short call every 50 ms, answered or not, and at the end sends how long each took.
let asked = 0;

async function call() {
  const body = JSON.stringify({ messages: [{ role: 'user', content: `Question ${process.pid} ${asked++}` }] });
  const start = performance.now();
  await (await fetch(`${process.argv[2]}/v1/chat/completions`, { method: 'POST', body })).text();
  return performance.now() - start;
}

await call();
const calls = [];
const timer = setInterval(() => calls.push(call()), 50);
process.send('ready');
process.once('message', async () => {
  clearInterval(timer);
  process.send(await Promise.all(calls), () => process.exit());
});
