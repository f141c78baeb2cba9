// Drives KafkaJS.
const { once } = require('node:events')
const { readFileSync } = require('node:fs')
const { text } = require('node:stream/consumers')
const { CompressionTypes, Kafka, logLevel } = require('kafkajs')

const [mode, ...pairs] = process.argv.slice(2)
const options = Object.fromEntries(pairs.map(pair => pair.split(/=(.*)/, 2)))
const { topic } = options

// KafkaJS logs to standard output, which belongs to the records.
const logCreator = () => ({ log }) => console.error(JSON.stringify(log))
const kafka = new Kafka({ brokers: options.bootstrap?.split(','), logLevel: logLevel.WARN, logCreator })

async function connected(client, work) {
  await client.connect()
  await work(client)
  await client.disconnect()
}

const inputLines = async () => (await text(process.stdin)).trimEnd().split('\n').map(line => line.split('\t'))
const toMessage = ([key, value]) => ({ key, value, headers: { origin: options.origin } })

function print({ partition, message }) {
  console.log([partition, message.offset, message.timestamp, message.headers.origin, message.key, message.value].join('\t'))
}

const modes = {
  version: async () => console.log(require('kafkajs/package.json').version),

  create: () => connected(kafka.admin(), admin => admin.createTopics({ topics: [{ topic, numPartitions: Number(options.partitions) }] })),

  produce: () => connected(kafka.producer(), async producer => {
    const compression = { none: CompressionTypes.None, gzip: CompressionTypes.GZIP }[options.codec]
    await producer.send({ topic, compression, messages: (await inputLines()).map(toMessage) })
  }),

  consume: () => connected(kafka.consumer({ groupId: options.group, readUncommitted: options.isolation !== 'read_committed' }), async consumer => {
    await consumer.subscribe({ topic, fromBeginning: true })
    await consumer.run({ eachMessage: async delivery => print(delivery) })
    await once(process.stdin.resume(), 'end')
  }),

  login: async () => {
    for (const line of await inputLines()) {
      const [mechanism, password] = line
      const secured = new Kafka({
        brokers: [options.bootstrap], logCreator, retry: { retries: 0 },
        ssl: { ca: readFileSync(options.authority) },
        sasl: { mechanism, username: mechanism, password, oauthBearerProvider: async () => ({ value: password }) },
      })
      await connected(secured.producer(), producer => producer.send({ topic, messages: [toMessage(line)] }))
        .then(() => console.log('accepted'), error => console.log(error.name === 'KafkaJSSASLAuthenticationError' ? 'refused' : error))
    }
  },

  // KafkaJS reads only as a member of a group, so it seeks by setting a group's offsets.
  seek: async () => {
    const groupId = `${topic}-seek`
    await connected(kafka.admin(), async admin => {
      const partitions = await admin.fetchTopicOffsetsByTimestamp(topic, Number(options.time))
      await admin.setOffsets({ groupId, topic, partitions })
    })
    await connected(kafka.consumer({ groupId, maxWaitTimeInMs: 100 }), async consumer => {
      await consumer.subscribe({ topic })
      print(await new Promise(resolve => consumer.run({ eachMessage: async delivery => delivery.partition === 0 && resolve(delivery) })))
    })
  },

  transact: () => connected(kafka.producer({ transactionalId: options.id, idempotent: true, maxInFlightRequests: 1 }), async producer => {
    let transaction
    const commands = {
      begin: async () => { transaction = await producer.transaction() },
      offset: offset => transaction.sendOffsets({ consumerGroupId: options.group, topics: [{ topic, partitions: [{ partition: 0, offset }] }] }),
      commit: () => transaction.commit(),
      abort: () => transaction.abort(),
    }
    for (const line of await inputLines()) {
      await (commands[line[0]]?.(line[1]) ?? transaction.send({ topic, messages: [toMessage(line)] }))
    }
  }),
}

modes[mode]().catch(error => {
  console.error(error)
  process.exit(1)
})
