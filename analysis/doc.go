// Package analysis turns archives into statistics, tables and a report. It reads
// nothing but archives, and needs no privileges.
//
// [Load] reads archives into a [Study], which gives each [Table] and writes the
// report. For a table's values, write it as JSON or CSV and decode that.
// [Replay] goes back to the packets of one request. docs/columns.md defines
// every column, and docs/statistics.md the methods.
package analysis
