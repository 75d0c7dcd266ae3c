"""What each operation means, a file a family.

Gradients make the families depend on each other, so one family reaches another only through its
package (`from headrace.ops import array`, then `array.reshape(...)`) and only when called.
"""
