// The rest of the kit, call by call.
import { execFileSync, spawnSync } from 'node:child_process';
import { KlammError, start } from 'klamm';
import { expect, onTestFinished, test } from 'vitest';

test('brokers and leaders', async () => {
  const klamm = await start({ brokers: 3, topics: ['orders'], settings: { 'auto.create.topics.enable': false } });
  onTestFinished(klamm.stop);
  const brokersThatAre = async (state: 'running' | 'isolated') =>
    (await klamm.status()).brokers.filter((broker) => broker[state]).map((broker) => broker.id);
  expect(klamm.bootstrapServers.split(',')).toHaveLength(3);
  expect(await (await fetch(`${klamm.registryUrl}/subjects`)).json()).toEqual([]);
  expect(await klamm.moveLeader('orders', 0, 2)).toBe(2);
  await klamm.isolate(3);
  expect(await brokersThatAre('isolated')).toEqual([3]);
  await klamm.heal();
  await klamm.stopBrokers(2);
  expect(await brokersThatAre('running')).toEqual([1, 3]);
  await klamm.reset();
  expect(await brokersThatAre('running')).toEqual([1, 2, 3]);
});

test('rules and refusals', async () => {
  const klamm = await start({ topics: ['orders'], flags: ['--user=alice:secret'] });
  onTestFinished(klamm.stop);
  await klamm.fail('NOT_ENOUGH_REPLICAS', { api: 'Produce', topic: 'orders', partition: 0 });
  await klamm.delay(200, { clientId: 'billing', probability: 0.5 });
  await (await klamm.disconnect({ broker: 1 })).remove();
  await klamm.pretend('2.8');
  const rules = [{ action: 'error' }, { action: 'delay' }];
  expect(await klamm.status()).toMatchObject({ rules, kafkaVersion: '2.8' });
  await klamm.removeRules();
  await klamm.pretend(null);
  expect(await klamm.status()).toMatchObject({ rules: [], kafkaVersion: undefined });
  await expect(klamm.rebalance('nobody')).rejects.toThrow(KlammError);
  await expect(klamm.awaitRecords('orders', 1, { timeoutMs: 50 })).rejects.toThrow('has 0 of 1 records');
  await expect(start({ topics: ['orders:many'] })).rejects.toThrow('not a partition count');
  await expect(start({ restore: 'package.json' })).rejects.toThrow('not written by klamm backup');
});

test('a cluster that nobody stops does not hold the process', () => {
  const script = "import { start } from 'klamm'; console.log((await start()).bootstrapServers)";
  expect(execFileSync('node', ['--input-type=module', '-e', script], { encoding: 'utf8' })).toMatch(/:\d+\n$/);
});

test.each([
  ['vitest', 'run', '--dir=failing'],
  ['jest', '--rootDir=failing'],
])('%s shows the log only for a failure', (runner, ...args) => {
  const { stdout, stderr } = spawnSync(`node_modules/.bin/${runner}`, args, { encoding: 'utf8' });
  expect(stdout + stderr).toContain('crashing on request');
  expect(stdout + stderr).not.toContain('stopping on request');
});

test('the command is installed', () => {
  expect(execFileSync('node_modules/.bin/klamm', ['version'], { encoding: 'utf8' })).toMatch(/^klamm /);
});
