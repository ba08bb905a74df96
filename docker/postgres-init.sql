-- Runs once, on an empty volume. Temporal and Palier each get a role that can open only its own databases.
\getenv temporal_password TEMPORAL_DB_PASSWORD
\getenv palier_password PALIER_DB_PASSWORD

create role temporal login password :'temporal_password';
create database temporal owner temporal;
create database temporal_visibility owner temporal;

create role palier login password :'palier_password';
create database palier owner palier;

revoke all on database postgres, temporal, temporal_visibility, palier from public;
