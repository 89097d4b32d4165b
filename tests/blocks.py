import runtime as mx


def block_of(function):
    """A hybridized block whose `hybrid_forward` is `function(F, *inputs)`."""

    class Block(mx.gluon.HybridBlock):
        def hybrid_forward(self, F, *inputs):
            return function(F, *inputs)

    block = Block()
    block.hybridize()
    return block
