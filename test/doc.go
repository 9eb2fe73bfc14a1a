// Package test is the root of the module that holds Paddock's sandbox, lab and
// system tests. It is a module of its own to keep their dependencies away from
// Paddock's users.
package test
