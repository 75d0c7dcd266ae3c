"""The generated `*_pb2` modules."""

_NAMES = {
    "core.example.example": ("Example SequenceExample"),
    "core.example.feature": (
        "BytesList FloatList Int64List Feature Features FeatureList FeatureLists"
    ),
    "core.framework.allocation_description": ("AllocationDescription"),
    "core.framework.attr_value": ("AttrValue NameAttrList"),
    "core.framework.cost_graph": ("CostGraphDef"),
    "core.framework.device_attributes": (
        "InterconnectLink LocalLinks DeviceLocality DeviceAttributes"
    ),
    "core.framework.function": ("FunctionDefLibrary FunctionDef GradientDef"),
    "core.framework.graph": ("GraphDef"),
    "core.framework.node_def": ("NodeDef"),
    "core.framework.op_def": ("OpDef OpDeprecation OpList"),
    "core.framework.resource_handle": ("ResourceHandleProto"),
    "core.framework.step_stats": (
        "AllocationRecord AllocatorMemoryUsed NodeOutput MemoryStats NodeExecStats"
        " DeviceStepStats StepStats"
    ),
    "core.framework.summary": ("SummaryDescription HistogramProto SummaryMetadata Summary"),
    "core.framework.tensor": ("TensorProto VariantTensorDataProto"),
    "core.framework.tensor_description": ("TensorDescription"),
    "core.framework.tensor_shape": ("TensorShapeProto"),
    "core.framework.tensor_slice": ("TensorSliceProto"),
    "core.framework.types": ("DataType DT_*"),
    "core.framework.variable": (
        "VariableSynchronization VariableAggregation VariableDef SaveSliceInfoDef VARIABLE_*"
    ),
    "core.framework.versions": ("VersionDef"),
    "core.lib.core.error_codes": (
        "Code OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS"
        " PERMISSION_DENIED UNAUTHENTICATED RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED"
        " OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE DATA_LOSS"
    ),
    "core.protobuf.cluster": ("JobDef ClusterDef"),
    "core.protobuf.config": (
        "GPUOptions OptimizerOptions GraphOptions ThreadPoolOptionProto RPCOptions"
        " SessionMetadata ConfigProto RunOptions RunMetadata TensorConnection CallableOptions"
    ),
    "core.protobuf.control_flow": (
        "ValuesDef ControlFlowContextDef CondContextDef WhileContextDef"
    ),
    "core.protobuf.debug": ("DebugTensorWatch DebugOptions"),
    "core.protobuf.meta_graph": ("MetaGraphDef CollectionDef TensorInfo SignatureDef AssetFileDef"),
    "core.protobuf.queue_runner": ("QueueRunnerDef"),
    "core.protobuf.rewriter_config": ("AutoParallelOptions ScopedAllocatorOptions RewriterConfig"),
    "core.protobuf.saved_model": ("SavedModel"),
    "core.protobuf.saved_object_graph": (
        "SavedObjectGraph SavedObject SavedUserObject SavedAsset SavedFunction"
        " SavedConcreteFunction SavedBareConcreteFunction SavedConstant SavedVariable"
        " FunctionSpec SavedResource"
    ),
    "core.protobuf.saver": ("SaverDef"),
    "core.protobuf.struct": (
        "StructuredValue NoneValue ListValue TupleValue DictValue PairValue NamedTupleValue"
        " TensorSpecProto TypeSpecProto"
    ),
    "core.protobuf.tensor_bundle": ("BundleHeaderProto BundleEntryProto"),
    "core.protobuf.tensorflow_server": ("ServerDef"),
    "core.protobuf.trackable_object_graph": ("TrackableObjectGraph"),
    "core.protobuf.verifier_config": ("VerifierConfig"),
    "core.util.event": ("Event LogMessage SessionLog TaggedRunMetadata"),
    "core.util.saved_tensor_slice": (
        "SavedSliceMeta SavedTensorSliceMeta SavedSlice SavedTensorSlices"
    ),
    "python.training.checkpoint_state": ("CheckpointState"),
}

PATHS = {
    f"tensorflow.{module}_pb2": f"headrace.formats.protos:{names}"
    for module, names in _NAMES.items()
}
