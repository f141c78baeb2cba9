"""Answers each line of JSON on standard input with one, through confluent-kafka's serializers."""

import base64
import json
import sys
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, json_format, message_factory

Request = dict[str, Any]


def order_class(request: Request) -> type:
    files = descriptor_pb2.FileDescriptorSet.FromString(base64.b64decode(request["descriptors"]))
    return message_factory.GetMessages(list(files.file))["shop.Order"]


def write(client: SchemaRegistryClient, request: Request, context: SerializationContext) -> bytes:
    kind = request["format"]
    if kind == "PROTOBUF":  # the serializer registers what the file imports
        order = order_class(request)
        return ProtobufSerializer(order, client)(json_format.ParseDict(request["value"], order()), context)
    subject, item = request["itemSubject"], Schema(request["item"], kind)
    client.register_schema(subject, item)
    reference = SchemaReference(request["itemName"], subject, client.lookup_schema(subject, item).version)
    order = Schema(request["order"], kind, [reference])
    serializer = AvroSerializer(client, order) if kind == "AVRO" else JSONSerializer(order, client)
    return serializer(request["value"], context)


def read(client: SchemaRegistryClient, request: Request, context: SerializationContext) -> Any:
    record = base64.b64decode(request["record"])
    if request["format"] == "PROTOBUF":
        deserializer = ProtobufDeserializer(order_class(request), schema_registry_client=client)
        return json_format.MessageToDict(deserializer(record, context))
    if request["format"] == "AVRO":
        return AvroDeserializer(client)(record, context)
    return JSONDeserializer(None, schema_registry_client=client)(record, context)


def answer(request: Request) -> dict[str, Any]:
    # A new client for each, so that no answer comes from a cache.
    client = SchemaRegistryClient({"url": sys.argv[1], "basic.auth.user.info": sys.argv[2]})
    context = SerializationContext(request["topic"], MessageField.VALUE)
    try:
        if request.get("record"):
            return {"value": read(client, request, context)}
        return {"record": base64.b64encode(write(client, request, context)).decode()}
    except SchemaRegistryError as refusal:
        return {"status": refusal.http_status_code, "message": refusal.error_message}


for line in sys.stdin:
    print(json.dumps(answer(json.loads(line))))
