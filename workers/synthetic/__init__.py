"""Generated video with exact ground truth: cut-outs of photographs that move over another."""
