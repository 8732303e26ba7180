"""DiMP-50: Bhat et al., "Learning Discriminative Model Prediction for Tracking", ICCV 2019.

Its boxes come from the overlap network of Danelljan et al., "ATOM", CVPR 2019.
"""
