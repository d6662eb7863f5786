"""Records what a task does, for ol-agent to read from Airflow's database.

It parses no SQL, sends no event and opens no connection. Users' lineage code runs
in a child process under a time limit, and no error here reaches the task.
"""
