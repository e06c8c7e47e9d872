from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Packet(_message.Message):
    __slots__ = ("spans", "instants", "counters", "allocations", "waits")
    SPANS_FIELD_NUMBER: _ClassVar[int]
    INSTANTS_FIELD_NUMBER: _ClassVar[int]
    COUNTERS_FIELD_NUMBER: _ClassVar[int]
    ALLOCATIONS_FIELD_NUMBER: _ClassVar[int]
    WAITS_FIELD_NUMBER: _ClassVar[int]
    spans: Block
    instants: Block
    counters: Block
    allocations: Block
    waits: Block
    def __init__(self, spans: _Optional[_Union[Block, _Mapping]] = ..., instants: _Optional[_Union[Block, _Mapping]] = ..., counters: _Optional[_Union[Block, _Mapping]] = ..., allocations: _Optional[_Union[Block, _Mapping]] = ..., waits: _Optional[_Union[Block, _Mapping]] = ...) -> None: ...

class Block(_message.Message):
    __slots__ = ("count", "column_2", "column_3", "column_4", "column_5", "column_6", "column_7", "column_8", "column_9", "column_10", "column_11", "column_12")
    COUNT_FIELD_NUMBER: _ClassVar[int]
    COLUMN_2_FIELD_NUMBER: _ClassVar[int]
    COLUMN_3_FIELD_NUMBER: _ClassVar[int]
    COLUMN_4_FIELD_NUMBER: _ClassVar[int]
    COLUMN_5_FIELD_NUMBER: _ClassVar[int]
    COLUMN_6_FIELD_NUMBER: _ClassVar[int]
    COLUMN_7_FIELD_NUMBER: _ClassVar[int]
    COLUMN_8_FIELD_NUMBER: _ClassVar[int]
    COLUMN_9_FIELD_NUMBER: _ClassVar[int]
    COLUMN_10_FIELD_NUMBER: _ClassVar[int]
    COLUMN_11_FIELD_NUMBER: _ClassVar[int]
    COLUMN_12_FIELD_NUMBER: _ClassVar[int]
    count: int
    column_2: _containers.RepeatedScalarFieldContainer[bytes]
    column_3: _containers.RepeatedScalarFieldContainer[bytes]
    column_4: _containers.RepeatedScalarFieldContainer[bytes]
    column_5: _containers.RepeatedScalarFieldContainer[bytes]
    column_6: _containers.RepeatedScalarFieldContainer[bytes]
    column_7: _containers.RepeatedScalarFieldContainer[bytes]
    column_8: _containers.RepeatedScalarFieldContainer[bytes]
    column_9: _containers.RepeatedScalarFieldContainer[bytes]
    column_10: _containers.RepeatedScalarFieldContainer[bytes]
    column_11: _containers.RepeatedScalarFieldContainer[bytes]
    column_12: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, count: _Optional[int] = ..., column_2: _Optional[_Iterable[bytes]] = ..., column_3: _Optional[_Iterable[bytes]] = ..., column_4: _Optional[_Iterable[bytes]] = ..., column_5: _Optional[_Iterable[bytes]] = ..., column_6: _Optional[_Iterable[bytes]] = ..., column_7: _Optional[_Iterable[bytes]] = ..., column_8: _Optional[_Iterable[bytes]] = ..., column_9: _Optional[_Iterable[bytes]] = ..., column_10: _Optional[_Iterable[bytes]] = ..., column_11: _Optional[_Iterable[bytes]] = ..., column_12: _Optional[_Iterable[bytes]] = ...) -> None: ...
