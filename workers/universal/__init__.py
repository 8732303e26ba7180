"""The universal perturbation of Li et al.: what it is, how it is applied and how it is trained."""
