// Run with: npm install --save-dev dist/klamm-*.tgz kafkajs vitest && npx vitest run
import { Kafka, logLevel } from 'kafkajs';
import { klammTest } from 'klamm/vitest';
import { expect } from 'vitest';

const test = klammTest({ brokers: 3, topics: ['orders:1:3'] });

test('no order is lost or doubled', async ({ klamm }) => {
  const kafka = new Kafka({ brokers: klamm.brokers, logLevel: logLevel.NOTHING, retry: { retries: 10 } });
  const producer = kafka.producer({ idempotent: true, maxInFlightRequests: 1 });
  const send = (value: string) => producer.send({ topic: 'orders', messages: [{ value }] });
  await producer.connect();
  await send('first');

  const rule = await klamm.loseReply({ api: 'Produce', topic: 'orders', times: 1 });
  await send('retried');
  expect(await rule.fired()).toBe(1);

  const oldLeader = await klamm.leader('orders', 0);
  await klamm.crash(oldLeader);
  expect(await klamm.leader('orders', 0)).not.toBe(oldLeader);
  await send('after the crash');
  await producer.disconnect();
  await klamm.restart(oldLeader);
  await klamm.awaitRecords('orders', 3);

  const values: string[] = [];
  const consumer = kafka.consumer({ groupId: 'billing', maxWaitTimeInMs: 100 });
  await consumer.subscribe({ topic: 'orders', fromBeginning: true });
  await consumer.run({ eachMessage: async ({ message }) => void values.push(String(message.value)) });
  await klamm.awaitStable('billing', { members: 1 });
  await klamm.awaitCaughtUp('billing');
  await consumer.disconnect();
  expect(values).toEqual(['first', 'retried', 'after the crash']);
});
