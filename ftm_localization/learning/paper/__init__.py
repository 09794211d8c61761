"""The method of Choi, Choi and Talwar: gradient descent through a differentiable positioner."""
