"""The encoder, the encoder-decoder and the parts that they share."""
