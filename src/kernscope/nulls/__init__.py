"""Relabellings, analytic nulls, and the p-value of one or many views."""
