"""What the DAGs' tasks do. Nothing here knows Airflow, and machines share only the store."""
