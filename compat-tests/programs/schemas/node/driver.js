// Answers each line of JSON on standard input with one, through Confluent's serializers.
const readline = require('node:readline')
const sr = require('@confluentinc/schemaregistry')
const { createFileRegistry, createMutableRegistry, fromBinary, fromJson, toJson } = require('@bufbuild/protobuf')
const { FileDescriptorSetSchema } = require('@bufbuild/protobuf/wkt')

/** @typedef {Record<string, any>} Request */

const { VALUE } = sr.SerdeType

/** @param {Request} request */
function orderType(request) {
  const files = fromBinary(FileDescriptorSetSchema, Buffer.from(request.descriptors, 'base64'))
  return createFileRegistry(files).getMessage('shop.Order')
}

/** @param {sr.Client} client @param {Request} request @returns {Promise<Buffer>} */
async function write(client, request) {
  const { format: schemaType, topic, value, itemSubject: subject } = request
  if (schemaType === 'PROTOBUF') { // the serializer registers what the file imports
    const order = orderType(request)
    const options = { autoRegisterSchemas: true, registry: createMutableRegistry(order) }
    return new sr.ProtobufSerializer(client, VALUE, options).serialize(topic, fromJson(order, value))
  }
  const item = { schemaType, schema: request.item }
  await client.register(subject, item)
  const references = [{ name: request.itemName, subject, version: await client.getVersion(subject, item) }]
  await client.register(`${topic}-value`, { schemaType, schema: request.order, references })
  const Serializer = schemaType === 'AVRO' ? sr.AvroSerializer : sr.JsonSerializer
  return new Serializer(client, VALUE, { useLatestVersion: true, validate: true }).serialize(topic, value)
}

/** @param {sr.Client} client @param {Request} request @returns {Promise<unknown>} */
async function read(client, request) {
  const Deserializer = { AVRO: sr.AvroDeserializer, JSON: sr.JsonDeserializer, PROTOBUF: sr.ProtobufDeserializer }
  const deserializer = new Deserializer[request.format](client, VALUE, { validate: true })
  const value = await deserializer.deserialize(request.topic, Buffer.from(request.record, 'base64'))
  return request.format === 'PROTOBUF' ? toJson(deserializer.fileRegistry.getMessage(value.$typeName), value) : value
}

/** @param {Request} request @returns {Promise<object>} */
async function answer(request) {
  const [url, userInfo] = process.argv.slice(2)
  // A new client for each, so that no answer comes from a cache.
  const client = new sr.SchemaRegistryClient({
    baseURLs: [url],
    basicAuthCredentials: { credentialsSource: 'USER_INFO', userInfo },
  })
  try {
    if (request.record) return { value: await read(client, request) }
    return { record: (await write(client, request)).toString('base64') }
  } catch (error) {
    if (!error.status) throw error
    return { status: error.status, message: error.message }
  }
}

async function main() {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    console.log(JSON.stringify(await answer(JSON.parse(line))))
  }
}

main()
