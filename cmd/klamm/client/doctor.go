package client

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/broker/tools/doctor"
)

func doctorCommand() *cobra.Command {
	var options doctor.Options
	command := &cobra.Command{
		Use:   "doctor [TOPIC...]",
		Short: "Find outages, and mistakes with keys, partitions, groups and retention",
		Long: "Examine the named topics and their groups, or the whole cluster. Each finding has its\n" +
			"evidence and a remedy. It only reads. The exit status is 5 if there is a finding.",
		Example: "  klamm doctor\n  klamm doctor orders --watch 1m --json",
	}
	countFlag(command, &options.Sample, "sample", fmt.Sprintf("read up to `N` records of each topic (default %d)", tools.DefaultSample))
	command.Flags().DurationVar(&options.Watch, "watch", doctor.DefaultWatch, "give lagging groups and open transactions this `DURATION` to move on; 0 does not wait")
	return define(command, connected(func(s *session) error {
		var steps int64
		options.Topics, options.Progress = s.args, func(step string) {
			steps++
			s.progress(step, steps, -1)
		}
		report, err := doctor.Examine(s.ctx, s.kafka, options)
		if err != nil {
			return err
		}
		return cmp.Or(s.result(report, func() { printReport(s.output, report) }), verdict(report))
	}))
}

func printReport(o *output, report doctor.Report) {
	for _, f := range report.Findings {
		o.paragraph(severityLead(f.Severity), f.Summary+".")
		for _, evidence := range f.Evidence {
			o.paragraph("          - ", evidence)
		}
		o.paragraph("  Remedy  ", f.Remedy)
		o.line("")
	}
	for _, note := range report.Notes {
		o.paragraph("Note: ", note+".")
	}
	for _, skipped := range report.Skipped {
		o.paragraph("Not examined: ", skipped)
	}
	o.line("Examined %s and %s, and sampled %s.", tools.Plural(report.Topics, "topic"), tools.Plural(report.Groups, "group"), tools.Plural(report.SampledRecords, "record"))
	if verdict(report) == nil {
		o.line("No problems found.")
	}
}

// verdict never lets an examination with gaps pass for a clean one.
func verdict(report doctor.Report) error {
	if len(report.Findings) > 0 {
		return exitError{exitFindings, fmt.Errorf("found %s", tools.Plural(len(report.Findings), "problem"))}
	}
	if len(report.Skipped) > 0 {
		return fmt.Errorf("found no problems, but %s could not run", tools.Plural(len(report.Skipped), "check"))
	}
	return nil
}
