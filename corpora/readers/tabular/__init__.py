"""Readers of tables: CSV and its kin, JSON, Parquet and spreadsheets."""
