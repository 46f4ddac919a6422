from .charts import Chart as Chart
from .pages import page as page
from .reproduction import reproduction_report as reproduction_report
from .survey import survey_report as survey_report
