"""What a computation is: tensors, operations, scopes and the op registry."""
