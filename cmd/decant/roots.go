package main

// The container image has no certificate authorities of its own. These are used only where the system has none.
import _ "golang.org/x/crypto/x509roots/fallback"
