"""Importers for the LDC's telephone corpora: NIST SRE 2004 to 2008, and Switchboard."""
