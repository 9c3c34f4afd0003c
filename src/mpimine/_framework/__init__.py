"""What makes a driver a job: the registry, the runner, results and estimator bases."""
