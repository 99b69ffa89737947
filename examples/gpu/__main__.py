from steady_gke import stack

stack.run()
