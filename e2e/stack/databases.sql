-- A psql script that prepares the PostgreSQL of docker-compose.yml.
CREATE DATABASE airflow;
CREATE DATABASE marquez;
CREATE DATABASE shop;

\connect airflow
\include /stack/reader.sql

\connect shop
\include /stack/warehouse.sql
