// Package child runs helper programs so that they never outlive pqlab, and
// never work on the same files at once.
package child
