"""Drives aiokafka."""

import asyncio

import aiokafka
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

import contract
from contract import options


def version():
    print(aiokafka.__version__)


async def create():
    admin = AIOKafkaAdminClient(bootstrap_servers=options.bootstrap)
    await admin.start()
    await admin.create_topics([NewTopic(options.topic, int(options.partitions), 1)])
    await admin.close()


async def produce():
    async with AIOKafkaProducer(bootstrap_servers=options.bootstrap, compression_type=contract.codec_or_none()) as producer:
        sent = [await producer.send(options.topic, key=key, value=value, headers=contract.headers()) for key, value in contract.input_lines()]
        await asyncio.gather(*sent)


async def consume():
    closed = contract.input_closed()
    async with AIOKafkaConsumer(options.topic, bootstrap_servers=options.bootstrap, group_id=options.group, auto_offset_reset="earliest") as consumer:
        while not closed.is_set():
            for records in (await consumer.getmany(timeout_ms=100)).values():
                for record in records:
                    contract.print_record(record)


async def seek():
    partition = TopicPartition(options.topic, 0)
    async with AIOKafkaConsumer(bootstrap_servers=options.bootstrap) as consumer:
        consumer.assign([partition])
        found = await consumer.offsets_for_times({partition: int(options.time)})
        consumer.seek(partition, found[partition].offset)
        contract.print_record(await consumer.getone())


contract.run(globals())
