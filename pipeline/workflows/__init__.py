"""What users ask for, put together from stages. Commands and the service call these."""
