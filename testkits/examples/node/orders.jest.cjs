/**
 * The clients stay open, and the cluster is cleared after each test.
 *
 * @jest-environment klamm/jest
 * @jest-environment-options {"klamm": {"topics": ["orders"]}}
 */
/// <reference types="klamm/jest" />
const { afterAll, beforeAll, expect, test } = require('@jest/globals');
const { Kafka, logLevel } = require('kafkajs');

const kafka = new Kafka({ brokers: klamm.brokers, logLevel: logLevel.NOTHING });
const producer = kafka.producer({ idempotent: true, maxInFlightRequests: 1 });
const consumer = kafka.consumer({ groupId: 'billing', maxWaitTimeInMs: 100 });
/** @type {string[]} */
const billed = [];

beforeAll(async () => {
  await producer.connect();
  await consumer.subscribe({ topic: 'orders', fromBeginning: true });
  await consumer.run({ eachMessage: async ({ message }) => void billed.push(String(message.value)) });
});

afterAll(() => Promise.all([producer.disconnect(), consumer.disconnect()]));

test.each(['tea', 'cake'])('an order for %s is billed once, though its reply is lost', async (value) => {
  await expect(klamm.awaitRecords('orders', 1, { timeoutMs: 50 })).rejects.toThrow('has 0 of 1 records');
  const rule = await klamm.loseReply({ api: 'Produce', times: 1 });
  await producer.send({ topic: 'orders', messages: [{ value }] });
  await klamm.awaitCaughtUp('billing');
  expect(await rule.fired()).toBe(1);
  expect(billed.splice(0)).toEqual([value]);
});
